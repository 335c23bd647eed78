package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestEpochsCarryTheirRegion(t *testing.T) {
	assert.Equal(t, Epoch(103), Epoch(0).Next(3))
	assert.Equal(t, Epoch(201), Epoch(199).Next(1))
	assert.Equal(t, Epoch(299), Epoch(101).Next(MaxRegionNumber))
	assert.EqualValues(t, 7, Epoch(1207).RegionNumber())
}

func TestCovers(t *testing.T) {
	shared, ours, theirs := Vector{{101, 2}}, Vector{{101, 3}}, Vector{{101, 2}, {202, 1}}
	assert.True(t, ours.Covers(shared) && theirs.Covers(shared) && shared.Covers(shared))
	assert.False(t, shared.Covers(ours) || ours.Covers(theirs) || theirs.Covers(ours))
}

func TestJoinIsTheLeastCover(t *testing.T) {
	vectors := rapid.Custom(func(t *rapid.T) (v Vector) {
		for _, epoch := range rapid.SliceOfN(rapid.SampledFrom([]Epoch{101, 202, 203, 301}), 1, 8).Draw(t, "writes") {
			v = v.bump(epoch)
		}
		return v
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b, c := vectors.Draw(t, "a"), vectors.Draw(t, "b"), vectors.Draw(t, "c")
		require.Equal(t, a.join(b), b.join(a))
		require.Equal(t, c.Covers(a) && c.Covers(b), c.Covers(a.join(b)))
		require.True(t, a.join(b).Covers(a))
		require.Equal(t, a.Sum()+1, a.bump(202).Sum())
		require.False(t, a.Covers(a.bump(202)))
	})
}
