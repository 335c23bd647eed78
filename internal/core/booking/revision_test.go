package booking

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/wire/peerv1"
)

// successor draws a tenure some moves after e, often the very next.
func successor(t *rapid.T, e Epoch) Epoch {
	skipped := rapid.OneOf(rapid.Just(0), rapid.IntRange(0, 6000)).Draw(t, "moves")
	return (e + Epoch(skipped*generation)).Next(rapid.Int32Range(1, MaxRegionNumber-1).Draw(t, "region"))
}

func TestALaterTenureWritesHigherRevisions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := successor(t, 0)
		early := rapid.SampledFrom([]Epoch{first, successor(t, first)}).Draw(t, "early")
		late := successor(t, early)
		if early != first && rapid.Bool().Draw(t, "two takers") {
			late = early + 1
		}
		shared := wander(t, booked("ayr", "k", first, 0), first)
		old, taken := wander(t, shared, early), wander(t, shared.next(ChangePrevailed, shared.soon(late)), late)
		if rapid.Bool().Draw(t, "booked on both sides") {
			taken = booked("ayr", "k", late, 0)
		}
		require.Greater(t, roundTrip(t, taken).Revision(), old.Revision())
		require.Greater(t, Merge(taken.soon(late), limits, old, taken).Result.Revision(), taken.Revision())
	})
}

func TestTheLongestSearchStaysBelowTheNextEpoch(t *testing.T) {
	b := booked("ayr", "k", 202, 0)
	for i := range maxTurns {
		driver := fmt.Sprint("d", i)
		b = b.under(202, assign(driver), arrive(driver), giveUp(driver))
	}
	assert.Less(t, b.Revision(), booked("ayr", "k", 203, 0).Revision())
}

func TestRevisionsAtTheFirstAndTheLastEpoch(t *testing.T) {
	assert.EqualValues(t, 3, booked("ayr", "k", 199, 0).under(199, assign("d")).Revision())
	last := booked("ayr", "k", lastRankedEpoch, 0).under(math.MaxInt32, assign("d"))
	assert.Equal(t, maxBase+3, roundTrip(t, last).Revision())
}

// throughAnOlderNode drops what such a node does not know, and also returns the
// revision that it reads.
func throughAnOlderNode(t require.TestingT, b *Booking) (_ *Booking, revision int32) {
	data, err := b.Encode()
	require.NoError(t, err)
	var v peerv1.Version
	require.NoError(t, proto.Unmarshal(data, &v))
	v.Silenced, v.RevisionBase, v.CancelRevision = 0, 0, 0
	for _, w := range v.GetVector() {
		require.True(t, w.GetEpoch() > 0 && w.GetCount() > 0 && w.GetCount() <= 1<<20, "it would refuse %v", w)
		revision += w.GetCount()
	}
	data, err = proto.Marshal(&v)
	require.NoError(t, err)
	b, err = Decode(data)
	require.NoError(t, err)
	return b, revision
}

func TestOlderNodesReadTheSameRevision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		epoch := successor(t, 101)
		b := wander(t, booked("ayr", "k", 101, 0).under(epoch, offer("d1")), epoch)
		kept, revision := throughAnOlderNode(t, b)
		require.Equal(t, []int32{revision, revision}, []int32{b.StoredSum(), kept.StoredSum()})
		if moves := epoch/generation - 1; moves <= 166 {
			require.Equal(t, []int32{revision, revision}, []int32{b.Revision(), kept.Revision()})
		}
	})
}

func TestAVersionStoredWithoutABaseKeepsItsRevision(t *testing.T) {
	b := booked("ayr", "k", 101, 0).under(202, assign("d"))
	b.Base = 0
	assert.EqualValues(t, 3, roundTrip(t, b).Revision())
}
