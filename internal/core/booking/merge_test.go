package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var healing = Stamp{Time: at(60), Epoch: 303, Actor: "reconciler"}

// merge also requires what holds of every fork.
func merge(t require.TestingT, a, b *Booking) Verdict {
	v, mirrored := Merge(healing, limits, a, b), Merge(healing, limits, b, a)
	requireSame(t, v.Result, mirrored.Result)
	requireSame(t, v.Result, roundTrip(t, v.Result))
	require.Same(t, v.Winner, mirrored.Winner)
	require.Equal(t, v.Why, mirrored.Why)
	for _, side := range []*Booking{a, b} {
		require.True(t, v.Result.Supersedes(side))
		require.False(t, side.Supersedes(v.Result))
	}
	return v
}

func TestTheFurtherTripWins(t *testing.T) {
	ranks := func(d string) [][]step {
		return [][]step{
			{board(d), complete(d, nil)},
			{board(d)},
			{board(d), timeOut},
			{cancel(ByRider)},
			{assign(d), arrive(d)},
			{assign(d)},
			{offer(d)},
			{timeOut},
			{cancel(Duplicate)},
		}
	}
	shared := booked("ayr", "k", 101, 0)
	for i, further := range ranks("d1") {
		for _, lesser := range ranks("d2")[i+1:] {
			// The winner has the higher epoch, so no tie-break can be what helps it.
			winner, loser := shared.under(202, further...), shared.under(101, lesser...)
			v := merge(t, winner, loser)
			assert.Equal(t, winner.standing(), v.Result.standing(), "against %s", loser.standing())
			assert.Equal(t, winner.Engaged(), v.Result.Engaged())
			assert.Contains(t, v.Why, winner.standing()+" beats "+loser.standing())
			assert.Equal(t, loser.Began, v.NeedsOperator, "%s", v.Why)
		}
	}
}

func TestBetweenEquals(t *testing.T) {
	early, late := booked("ayr", "k", 202, 0), booked("ayr", "k", 101, 5)
	for name, c := range map[string]struct{ winner, loser *Booking }{
		"the lower epoch of creation":    {late, early},
		"the lower epoch of assignment":  {early.under(202, assign("d1")), late.under(301, assign("d2"))},
		"an operator ranks with a rider": {late.under(101, cancel(ByOperator)), early.under(202, cancel(ByRider))},
		"a rider ranks with an operator": {late.under(101, cancel(ByRider)), early.under(202, cancel(ByOperator))},
		"then the first created":         {booked("ayr", "k", 101, 0).under(301, offer("d1")), late.under(202, offer("d2"))},
		"then the lower epoch of change": {late.under(101, offer("d1")), late.under(202, offer("d2"))},
	} {
		t.Run(name, func(t *testing.T) {
			v := merge(t, c.winner, c.loser)
			assert.Same(t, c.winner, v.Winner)
			assert.Equal(t, earliest(c.winner.Created, c.loser.Created), v.Result.Created)
			assert.EqualValues(t, 101, v.Result.CreatedEpoch)
			assert.False(t, v.NeedsOperator)
		})
	}
}

func TestTheLosingDriverIsReleased(t *testing.T) {
	shared := booked("ayr", "k", 101, 0)
	merged := merge(t, shared.under(101, assign("d1")), shared.under(202, assign("d2"))).Result
	assert.Equal(t, "d1", merged.Driver())
	assert.Equal(t, []Release{{"d2", shared.ID.String(), onecabv1.ReleaseReason_RELEASE_REASON_CONFLICT, healing.Time}}, merged.Releases())
}

func TestAnAssignmentGivenUpCountsAsMatching(t *testing.T) {
	overruled := func(b *Booking, s Stamp) (*Booking, error) { return b.loseDriver(Overruled, s, limits), nil }
	shared := booked("ayr", "k", 101, 0).under(101, assign("d1"))
	arrived, begun := shared.under(101, arrive("d1")), shared.under(101, arrive("d1"), start("d1"))
	for name, c := range map[string]struct {
		ours     *Booking
		theirs   []step
		standing string
		driver   string
	}{
		"by the driver":               {arrived, []step{giveUp("d1")}, "MATCHING", ""},
		"for another driver":          {arrived, []step{giveUp("d1"), assign("d2")}, "ASSIGNED", "d2"},
		"before drivers ran out":      {arrived, []step{giveUp("d1"), timeOut}, "MATCHING", ""},
		"by the driver rule":          {arrived, []step{overruled}, "MATCHING", ""},
		"by the rider rule":           {arrived, []step{cancel(Duplicate)}, "MATCHING", ""},
		"for a no-show":               {arrived, []step{arrive("d1"), cancel(NoShow)}, "MATCHING", ""},
		"but not for silence":         {arrived, []step{timeOut}, "ARRIVED", "d1"},
		"and not once the ride began": {begun, []step{giveUp("d1")}, "IN_TRIP", "d1"},
	} {
		t.Run(name, func(t *testing.T) {
			merged := merge(t, c.ours, shared.under(202, c.theirs...)).Result
			assert.Equal(t, c.standing, merged.standing())
			assert.Equal(t, c.driver, merged.Driver())
			assert.Equal(t, c.driver != "d1", len(merged.Releases()) == 1)
			if merged.State == Matching {
				assert.Equal(t, healing.Time.Add(limits.Matching), merged.MatchBy)
			}
		})
	}
}

func TestMergedOffers(t *testing.T) {
	shared := booked("ayr", "k", 101, 0).under(101, offer("d1"))
	merged := merge(t, shared.under(101, func(b *Booking, s Stamp) (*Booking, error) { return b.next(ChangePrevailed, s), nil }),
		shared.under(202, decline("d1"), offer("d2"))).Result
	assert.True(t, merged.IsWaiting(), "neither the declined offer nor the loser's stands")
	assert.Equal(t, []string{"d1"}, merged.Passed())
}

func TestTwoSearchesKeepTheLaterDeadline(t *testing.T) {
	merged := merge(t, booked("ayr", "k", 101, -100), booked("ayr", "k", 202, 30)).Result
	assert.Equal(t, at(150), merged.MatchBy)
}

func TestADriverWhoGaveUpOnOneSideCanDoSoOnTheOther(t *testing.T) {
	shared := booked("ayr", "k", 101, 0)
	merged := merge(t, shared.under(101, assign("d1"), giveUp("d1")), shared.under(202, assign("d1"))).Result
	require.Equal(t, Assigned, merged.State)
	assert.Equal(t, Matching, merged.under(303, giveUp("d1")).State)
}

func TestWhichForksNeedAnOperator(t *testing.T) {
	shared, van := booked("ayr", "k", 101, 0), request("k")
	van.VehicleType = "van"
	other := NewOrder("ayr", van, 0).Book(Stamp{Time: at(1), Epoch: 202}, limits).under(202, assign("d2"))
	v := merge(t, shared, other)
	assert.True(t, v.NeedsOperator)
	assert.Same(t, other.Request, v.Result.Request)
	assert.Equal(t, other.Fingerprint, v.Result.Fingerprint)

	assert.True(t, merge(t, shared.under(101, board("d1")), shared.under(202, board("d2"))).NeedsOperator)
	assert.False(t, merge(t, shared.under(101, board("d1")), shared.under(202, board("d1"))).NeedsOperator, "one driver, one ride")
}

func TestAnyForkMerges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shared := wander(t, booked("ayr", "k", 101, 0), 101)
		a, b := wander(t, shared, 101), wander(t, shared, 202)
		if a == shared || b == shared {
			require.True(t, a.Supersedes(b) || b.Supersedes(a))
			return
		}
		require.False(t, a.Supersedes(b) || b.Supersedes(a))
		merged := merge(t, a, b).Result
		require.Equal(t, a.State == Completed || b.State == Completed, merged.State == Completed)
		require.True(t, wander(t, merged, healing.Epoch).Supersedes(a))
	})
}

func TestWritesCountedTwiceAfterARestoreAreAFork(t *testing.T) {
	backup := booked("ayr", "k", 101, 0)
	for name, c := range map[string]struct{ lost, rewritten *Booking }{
		"as many":          {backup.under(101, offer("d1")), backup.under(101, cancel(ByRider))},
		"more, no driver":  {backup.under(101, assign("d1")), backup.under(101, offer("d2"), decline("d2"), offer("d3"))},
		"more, not called": {backup.under(101, cancel(ByRider)), backup.under(101, assign("d2"))},
	} {
		assert.True(t, c.rewritten.Vector.Covers(c.lost.Vector), name)
		assert.False(t, c.rewritten.Supersedes(c.lost) || c.lost.Supersedes(c.rewritten), name)
	}
}

func TestAForkInThePriceNeedsAnOperator(t *testing.T) {
	shared := booked("ayr", "k", 101, 0).under(101, assign("d"), arrive("d"))
	fare := func(cents int64) []step { return []step{start("d"), complete("d", euros(cents))} }
	fee := func(reason CancelReason, cents int64) []step { return []step{cancelFor(reason, euros(cents))} }
	for name, c := range map[string]struct {
		old, taker []step
		open       bool
	}{
		"two fares":                      {fare(200), fare(280), true},
		"a fare and a free ride":         {fare(200), fare(0), true},
		"one fare":                       {fare(200), fare(200), false},
		"two fees":                       {fee(ByRider, 30), fee(ByRider, 50), true},
		"a fee and a free cancel":        {fee(ByRider, 30), fee(ByRider, 0), true},
		"a free cancel and a fee":        {fee(ByRider, 0), fee(NoShow, 30), true},
		"one fee":                        {fee(ByRider, 30), fee(NoShow, 30), false},
		"a fee and a fare":               {fee(NoShow, 30), fare(200), true},
		"a fee and a ride that goes on":  {fee(ByRider, 30), []step{start("d")}, true},
		"a fare that an operator waived": {[]step{start("d"), override}, fare(200), true},
		"a free cancel and a fare":       {fee(ByRider, 0), fare(200), false},
		"a fee and no driver":            {fee(ByRider, 30), []step{giveUp("d"), timeOut}, false},
	} {
		v := merge(t, shared.under(101, c.old...), shared.under(202, c.taker...))
		assert.Equal(t, c.open, v.NeedsOperator, "%s: %s", name, v.Why)
	}
	v := merge(t, shared.under(101, fare(200)...), shared.under(202, fare(280)...))
	assert.Contains(t, v.Why, "Both were COMPLETED, so the lower epoch wins: 101 beats 202.")
}
