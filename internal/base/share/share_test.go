package share_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/base/share"
)

func TestOnlyTheGreediestIsRefusedOrShed(t *testing.T) {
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
		line := share.NewLine(size, func(shed item) {
			numbers := held[shed.caller]
			require.Len(t, numbers, most())
			require.Equal(t, numbers[len(numbers)-1], shed.number)
			held[shed.caller] = numbers[:len(numbers)-1]
		})
		for number, caller := range rapid.SliceOfN(rapid.IntRange(0, 4), 30, 60).Draw(t, "callers") {
			if key := share.Key(caller); caller == 0 {
				if next, ok := line.Next(); ok {
					require.Equal(t, held[next.caller][0], next.number)
					held[next.caller] = held[next.caller][1:]
				}
			} else if line.Add(key, 1, item{key, number}) != nil {
				held[key] = append(held[key], number)
			} else {
				require.Equal(t, size, line.Used())
				require.GreaterOrEqual(t, len(held[key])+1, most())
			}
			require.Len(t, slices.Concat(slices.Collect(maps.Values(held))...), line.Used())
			require.LessOrEqual(t, line.Used(), size)
		}
	})
}

func TestALoneCallerFillsARoomAndThenGivesWay(t *testing.T) {
	room, flood := share.NewRoom(100, 10, "things"), share.With(t.Context(), 1)
	first, _, err := room.Enter(flood, 60)
	require.NoError(t, err)
	second, _, err := room.Enter(flood, 40)
	require.NoError(t, err)
	_, _, err = room.Enter(flood, 1)
	require.ErrorContains(t, err, "too many things")

	_, leave, err := room.Enter(share.With(t.Context(), 2), 40)
	require.NoError(t, err)
	require.True(t, share.Shed(second))
	require.NoError(t, first.Err())
	leave()
	_, _, err = room.Enter(flood, 40)
	require.NoError(t, err)
}
