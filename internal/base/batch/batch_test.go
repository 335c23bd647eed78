package batch_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/batch"
)

func TestABatchIsWhatQueuedDuringTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			batches [][]int
			errOdd  = errors.New("odd")
			proceed = make(chan struct{})
		)
		q := batch.New(batch.Limits{Batch: 3, Normal: 5, Deferrable: 1}, func(_ context.Context, items []int, errs []error) {
			batches = append(batches, slices.Clone(items))
			<-proceed
			for i, item := range items {
				errs[i] = []error{nil, errOdd}[item%2]
			}
		})
		running, stop := context.WithCancel(t.Context())
		go q.Run(running)
		try := func(ctx context.Context, item int, want error) {
			priority := batch.Normal
			if item >= 10 {
				priority = batch.Deferrable
			}
			go func() { assert.Equal(t, want, q.Do(ctx, priority, item), item) }()
			synctest.Wait()
		}
		impatient, leave := context.WithCancel(t.Context())

		try(t.Context(), 0, nil) // alone, with no wait
		try(t.Context(), 10, nil)
		try(t.Context(), 12, batch.ErrFull)
		try(t.Context(), 1, errOdd)
		try(impatient, 2, context.Canceled)
		try(t.Context(), 3, errOdd)
		try(t.Context(), 4, nil)
		try(t.Context(), 5, errOdd)
		try(t.Context(), 6, batch.ErrFull)
		leave()
		close(proceed)
		synctest.Wait()
		require.Equal(t, [][]int{{0}, {1, 3, 4}, {5, 10}}, batches)

		require.Equal(t, []error{nil, errOdd, nil, errOdd, nil, errOdd, nil}, q.DoAll(t.Context(), []int{0, 1, 2, 3, 4, 5, 6}), "internal work is never refused")
		stop()
		synctest.Wait()
		require.Equal(t, batch.ErrStopped, q.Do(t.Context(), batch.Normal, 0))
	})
}

func TestCallersWhoReturnTogetherAreSplitEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = time.Millisecond // of fake time, so the next batch is always taken first
		var (
			callers sync.WaitGroup
			sizes   []int
			proceed = make(chan struct{})
		)
		q := batch.New(batch.Limits{Batch: 1024, Normal: 1024}, func(_ context.Context, items []int, _ []error) {
			sizes = append(sizes, len(items))
			<-proceed
		})
		go q.Run(t.Context())
		for caller := range 100 {
			callers.Go(func() {
				for range 3 {
					assert.NoError(t, q.Do(t.Context(), batch.Normal, caller))
					time.Sleep(roundTrip)
				}
			})
			synctest.Wait()
		}
		for range 3 {
			proceed <- struct{}{}
			time.Sleep(2 * roundTrip)
			synctest.Wait()
		}
		assert.Equal(t, []int{1, 50, 50, 50}, sizes)
		close(proceed)
		callers.Wait()
	})
}
