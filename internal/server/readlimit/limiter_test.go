package readlimit

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// These tests run on synctest's clock, so their times are exact on any machine.

const readTime = 10 * time.Millisecond

// flood keeps a flow's callers reading until stop is called.
func flood(t *testing.T, lim *Limiter, flow string, callers int) (stop func() (served, shed int32)) {
	var (
		wg            sync.WaitGroup
		reads, missed atomic.Int32
	)
	ctx, cancel := context.WithCancel(t.Context())
	for range callers {
		wg.Go(func() {
			for ctx.Err() == nil {
				if release, err := lim.Acquire(ctx, Heavy, flow); err == nil {
					time.Sleep(readTime)
					release()
					reads.Add(1)
				} else if ctx.Err() == nil && assert.ErrorIs(t, err, ErrShed) {
					missed.Add(1)
				}
			}
		})
	}
	return func() (int32, int32) {
		cancel()
		wg.Wait()
		time.Sleep(maxCooldown)
		return reads.Load(), missed.Load()
	}
}

func TestAFloodIsShedAndOthersGetTheirTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lim Limiter
		began := time.Now()
		first, second := flood(t, &lim, "first", 512), flood(t, &lim, "second", 512)
		time.Sleep(5 * time.Second)
		wait := func(w Weight, flow string) time.Duration {
			asked := time.Now()
			release, err := lim.Acquire(t.Context(), w, flow)
			require.NoError(t, err)
			release()
			return time.Since(asked)
		}
		assert.Zero(t, wait(Light, "first"))
		assert.LessOrEqual(t, wait(Heavy, "third"), 6*readTime)

		release, err := lim.AcquireForStream(t.Context(), Heavy, "first")
		require.NoError(t, err, "a stream outwaits the calls before it")
		release()

		served, shed := first()
		servedToo, _ := second()
		assert.Positive(t, shed)
		busy := time.Duration(served+servedToo) * readTime
		assert.Less(t, busy, time.Since(began)*time.Duration(lim.lane(Heavy).slots)/2, "the slots did not cool down")
	})
}

func TestALoneReaderNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lim Limiter
		stop := flood(t, &lim, "alone", 1)
		time.Sleep(100*readTime - 1)
		served, _ := stop()
		assert.EqualValues(t, 100, served)
	})
}

func TestAReadIsShedBeforeItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lim Limiter
		for range lim.lane(Heavy).slots - 1 {
			_, err := lim.Acquire(t.Context(), Heavy, "slow")
			require.NoError(t, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), readTime)
		defer cancel()
		_, err := lim.Acquire(ctx, Heavy, "slow")
		require.ErrorIs(t, err, ErrShed)
		_, err = lim.Acquire(ctx, Heavy, "other")
		require.NoError(t, err, "one flow took every slot")
	})
}

func TestSlotsAreNeitherExceededNorLost(t *testing.T) {
	type read struct {
		flow                  string
		after, takes, timeout time.Duration
	}
	millis := rapid.Map(rapid.IntRange(0, 20), func(n int) time.Duration { return time.Duration(n) * time.Millisecond })
	reads := rapid.SliceOf(rapid.Custom(func(t *rapid.T) read {
		return read{rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "flow"), millis.Draw(t, "after"), millis.Draw(t, "takes"), millis.Draw(t, "timeout")}
	}))
	for seed := range 200 {
		drawn := reads.Example(seed)
		synctest.Test(t, func(t *testing.T) {
			var (
				l       = lane{limits: limits{slots: 2, cooldown: 1}}
				running atomic.Int32
				wg      sync.WaitGroup
			)
			for _, r := range drawn {
				wg.Go(func() {
					time.Sleep(r.after)
					if release, err := l.acquire(t.Context(), r.flow, time.After(r.timeout)); err == nil {
						assert.LessOrEqual(t, running.Add(1), int32(2))
						time.Sleep(r.takes)
						running.Add(-1)
						release()
						release()
					}
				})
			}
			wg.Wait()
			time.Sleep(maxCooldown)
			l.mu.Lock()
			defer l.mu.Unlock()
			assert.Zero(t, l.running)
			assert.Empty(t, l.flows)
		})
	}
}

func TestSharedWorkBeginsAfterEachOfItsCallers(t *testing.T) {
	var (
		rs            rounds
		runs          atomic.Int32
		begun, mayEnd = make(chan struct{}), make(chan struct{})
		work          = func(context.Context) error {
			runs.Add(1)
			begun <- struct{}{}
			<-mayEnd
			return nil
		}
	)
	first := rs.join(t.Context(), work)
	<-begun
	second := rs.join(t.Context(), work)
	require.NotSame(t, first, second, "a run that has begun may miss the caller's write")
	for range 100 {
		require.Same(t, second, rs.join(t.Context(), work))
	}
	close(mayEnd)
	<-begun
	<-second.done
	require.EqualValues(t, 2, runs.Load())
}
