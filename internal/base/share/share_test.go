package share_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/base/share"
)

func TestOnlyTheGreediestIsRefusedOrEvicted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const size = 8
		type item struct {
			caller share.Key
			number int
		}
		held := map[share.Key][]int{}
		most := func() int {
			return len(slices.MaxFunc(append(slices.Collect(maps.Values(held)), nil), func(a, b []int) int { return len(a) - len(b) }))
		}
		queue := share.NewFairQueue(size, func(evicted item) {
			numbers := held[evicted.caller]
			require.Len(t, numbers, most())
			require.Equal(t, numbers[len(numbers)-1], evicted.number)
			held[evicted.caller] = numbers[:len(numbers)-1]
		})
		for number, caller := range rapid.SliceOfN(rapid.IntRange(0, 4), 30, 60).Draw(t, "callers") {
			if key := share.Key(caller); caller == 0 {
				if next, ok := queue.Next(); ok {
					require.Equal(t, held[next.caller][0], next.number)
					held[next.caller] = held[next.caller][1:]
				}
			} else if queue.Add(key, 1, item{key, number}) != nil {
				held[key] = append(held[key], number)
			} else {
				require.Equal(t, size, queue.Used())
				require.GreaterOrEqual(t, len(held[key])+1, most())
			}
			require.Len(t, slices.Concat(slices.Collect(maps.Values(held))...), queue.Used())
			require.LessOrEqual(t, queue.Used(), size)
		}
	})
}

func TestALoneCallerFillsABudgetAndThenGivesWay(t *testing.T) {
	budget, flood := share.NewBudget(100, 10, "things"), share.With(t.Context(), 1)
	first, _, err := budget.Acquire(flood, 60)
	require.NoError(t, err)
	second, _, err := budget.Acquire(flood, 40)
	require.NoError(t, err)
	_, _, err = budget.Acquire(flood, 1)
	require.ErrorContains(t, err, "too many things")

	_, release, err := budget.Acquire(share.With(t.Context(), 2), 40)
	require.NoError(t, err)
	require.True(t, share.Evicted(second))
	require.NoError(t, first.Err())
	release()
	_, _, err = budget.Acquire(flood, 40)
	require.NoError(t, err)
}
