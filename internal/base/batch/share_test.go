package batch_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/share"
)

func TestAnotherCallerIsInTheNextBatchDespiteAFlood(t *testing.T) {
	for _, flooded := range []batch.Priority{batch.Normal, batch.Deferrable} {
		synctest.Test(t, func(t *testing.T) {
			var batches [][]share.Key
			q := batch.New(batch.Limits{Batch: 16, Normal: 100, Deferrable: 100}, func(_ context.Context, items []share.Key, _ []error) {
				batches = append(batches, slices.Clone(items))
			})
			send := func(caller share.Key, p batch.Priority) {
				go func() { _ = q.Do(share.With(t.Context(), caller), p, caller) }()
				synctest.Wait()
			}
			for range 200 {
				send(1, flooded)
			}
			send(2, batch.Deferrable)
			go q.Run(t.Context())
			synctest.Wait()
			require.Contains(t, batches[0], share.Key(2))
		})
	}
}
