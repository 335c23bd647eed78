package link

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// These tests run on synctest's clock, so their times are exact.

func TestADelayAddsLatencyAndLimitsNoThroughput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delay atomic.Int64
		near, far := net.Pipe()
		go func() { _, _ = io.Copy(far, far) }()
		c := newSlowConn(near, func() time.Duration { return time.Duration(delay.Load()) })
		echo := func(writes int) time.Duration {
			began, sent := time.Now(), make([]byte, 0, writes*1000)
			for n := range writes {
				sent = append(sent, bytes.Repeat([]byte{byte(n)}, 1000)...)
			}
			go func() {
				for n := range writes {
					_, _ = c.Write(sent[n*1000:][:1000])
				}
			}()
			got := make([]byte, len(sent))
			_, err := io.ReadFull(c, got)
			require.NoError(t, err)
			require.True(t, bytes.Equal(sent, got), "the bytes came back in another order")
			synctest.Wait()
			return time.Since(began)
		}
		assert.Zero(t, echo(1))
		delay.Store(int64(100 * time.Millisecond))
		assert.Equal(t, 200*time.Millisecond, echo(1))
		assert.Equal(t, 200*time.Millisecond, echo(5000))
		delay.Store(0)
		assert.Zero(t, echo(10))

		require.NoError(t, far.Close())
		_, err := c.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		require.NoError(t, c.Close())
		_, err = c.Write([]byte("late"))
		assert.ErrorIs(t, err, net.ErrClosed)
	})
}

func TestEachFaultHoldsItsOwnSideUntilItEnds(t *testing.T) {
	for fault, want := range map[onecabv1.LinkFault]map[side]time.Duration{
		onecabv1.LinkFault_LINK_FAULT_DROP:          {outbound: time.Minute, inbound: time.Minute},
		onecabv1.LinkFault_LINK_FAULT_DROP_OUTBOUND: {outbound: time.Minute},
		onecabv1.LinkFault_LINK_FAULT_DROP_INBOUND:  {inbound: time.Minute},
		onecabv1.LinkFault_LINK_FAULT_DELAY:         {},
	} {
		for _, s := range []side{outbound, inbound} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				cuts := New(func(context.Context) (map[string]Cut, error) {
					return map[string]Cut{"europe": {Fault: fault, End: began.Add(time.Minute)}}, nil
				})
				require.NoError(t, cuts.Refresh(t.Context()))
				require.True(t, cuts.await("america", s, nil) && cuts.await("europe", s, nil))
				assert.Equal(t, want[s], time.Since(began), fault)
			})
		}
	}
}
