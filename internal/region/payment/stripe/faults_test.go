package stripe

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/region/payment/provider"
)

func requireUnknown(t *testing.T, err error) {
	t.Helper()
	require.Error(t, err)
	for _, known := range []error{provider.ErrKeyMismatch, provider.ErrWrongState, provider.ErrRefused} {
		require.NotErrorIs(t, err, known)
	}
}

func TestFaultsLeaveTheOutcomeUnknown(t *testing.T) {
	for name, c := range map[string]struct {
		fault         sandbox.Fault
		acted, stored bool
	}{
		"unavailable":   {fault: sandbox.Fault{Unavailable: true}},
		"dropped reply": {fault: sandbox.Fault{DropReply: true}, acted: true},
		"500 before":    {fault: sandbox.Fault{FailBefore: true}, stored: true},
		"500 after":     {fault: sandbox.Fault{FailAfter: true}, acted: true, stored: true},
	} {
		t.Run(name, func(t *testing.T) {
			p, box := setup(t)
			id := hold(t, p, "b").ID // this leaves a used connection, on which net/http would retry
			var calls atomic.Int32
			box.SetFaults(func(call sandbox.Call) sandbox.Fault {
				calls.Add(1)
				assert.Equal(t, sandbox.Call{Op: sandbox.Capture, BookingID: "b", IntentID: id, Key: "b/capture"}, call)
				return c.fault
			})
			_, err := p.Capture(t.Context(), "b/capture", id, usd(1500))
			requireUnknown(t, err)
			require.EqualValues(t, 1, calls.Load())

			box.SetFaults(nil)
			require.Equal(t, c.acted, get(t, p, id).Status == provider.Captured)
			again, err := p.Capture(t.Context(), "b/capture", id, usd(1500))
			if c.stored {
				requireUnknown(t, err)
				require.ErrorContains(t, err, "HTTP 500")
				return
			}
			require.NoError(t, err)
			require.Equal(t, usd(1500), again.Captured)
		})
	}
}

func TestHoldLandsAfterItsCallerLeft(t *testing.T) {
	p, box := setup(t)
	ctx, leave := context.WithCancel(t.Context())
	stall, resume := context.WithCancel(t.Context())
	landed := make(chan struct{})
	box.SetFaults(func(sandbox.Call) sandbox.Fault {
		box.SetFaults(nil)
		leave()
		<-stall.Done()
		return sandbox.Fault{BeforeReply: func() { close(landed) }}
	})
	_, err := p.Authorize(ctx, "b", order("b"))
	require.ErrorIs(t, err, context.Canceled)

	_, err = p.Authorize(t.Context(), "b", order("b"))
	requireUnknown(t, err)
	require.ErrorContains(t, err, "HTTP 409")
	require.Empty(t, box.Intents())

	resume()
	<-landed
	require.Equal(t, box.Intents()[0].ID, hold(t, p, "b").ID)
}

func TestDeadlineEndsAStalledCall(t *testing.T) {
	p, box := setup(t)
	box.SetFaults(func(sandbox.Call) sandbox.Fault {
		return sandbox.Fault{BeforeReply: func() { <-t.Context().Done() }}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := p.Authorize(ctx, "b", order("b"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestBurstsShareConnections(t *testing.T) {
	const calls = 200
	box := newSandbox(t)
	var connections sync.Map
	var arrived sync.WaitGroup
	p := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, nil)
		arrived.Done()
		arrived.Wait()
		box.ServeHTTP(w, r)
	}))
	for burst := range 2 {
		arrived.Add(calls)
		var callers sync.WaitGroup
		for i := range calls {
			callers.Go(func() {
				_, err := p.Authorize(t.Context(), fmt.Sprint(burst, "/", i), order("b"))
				assert.NoError(t, err)
			})
		}
		callers.Wait()
	}
	opened := 0
	for range connections.Range {
		opened++
	}
	// net/http discards a connection now and then on a busy machine.
	require.Less(t, opened, calls*3/2)
	require.Len(t, box.Intents(), 2*calls)
}
