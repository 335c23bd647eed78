package booking

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func owning(cities ...string) func(string) (Stamp, bool) {
	return func(city string) (Stamp, bool) { return healing, slices.Contains(cities, city) }
}

func TestRiderRule(t *testing.T) {
	for why, c := range map[string]struct{ winner, loser *Booking }{
		"its ride has begun":       {booked("ayr", "b", 202, 9).under(202, board("d1")), booked("ayr", "a", 101, 0)},
		"(101 beats 202)":          {booked("ayr", "b", 101, 9), booked("ayr", "a", 202, 0).under(202, assign("d1"))},
		"it was booked first":      {booked("bath", "b", 902, 0), booked("ayr", "a", 101, 9)},
		"and it has the lower ID.": {booked("ayr", "b", 902, 0), booked("bath", "a", 101, 0)},
	} {
		t.Run(why, func(t *testing.T) {
			for _, active := range [][]*Booking{{c.winner, c.loser}, {c.loser, c.winner}} {
				verdicts, _ := JudgeRider(active, owning("ayr", "bath"))
				require.Len(t, verdicts, 1)
				v := verdicts[0]
				assert.Same(t, c.loser, v.Loser)
				assert.Equal(t, Cancellation{Reason: Duplicate, SupersededBy: c.winner.ID.String()}, v.Result.Cancellation)
				assert.Empty(t, v.Result.Engaged())
				assert.Contains(t, v.Why, why)
			}
		})
	}
}

func TestEachOwnerJudgesOnlyItsOwn(t *testing.T) {
	cabs := []*Booking{booked("ayr", "a", 101, 0).under(101, assign("d1")), booked("bath", "b", 102, 9).under(102, assign("d1"))}
	for city, losers := range map[string]int{"ayr": 0, "bath": 1} {
		verdicts, heirs := JudgeRider(cabs, owning(city))
		assert.Len(t, verdicts, losers)
		assert.Empty(t, heirs)
		assert.Len(t, JudgeDriver(cabs, func(ID) Limits { return limits }, owning(city)), losers)
	}
}

func TestTheWinnerInACityInheritsSeniority(t *testing.T) {
	fenced, senior := booked("ayr", "a", 101, 9), booked("ayr", "b", 202, 0)
	_, heirs := JudgeRider([]*Booking{fenced, senior}, owning("ayr"))
	require.Len(t, heirs, 1)
	assert.Equal(t, senior.Created, heirs[0].Seniority)
	assert.Equal(t, fenced.Created, heirs[0].Created)
	assert.True(t, heirs[0].Supersedes(fenced))
}

func TestABegunLoserGoesToReview(t *testing.T) {
	rides := []*Booking{booked("ayr", "a", 101, 0).under(101, board("d1")), booked("bath", "b", 102, 9).under(102, board("d1"))}
	byRider, _ := JudgeRider(rides, owning("bath"))
	for _, verdicts := range [][]Verdict{byRider, JudgeDriver(rides, func(ID) Limits { return limits }, owning("bath"))} {
		require.Len(t, verdicts, 1)
		assert.Equal(t, UnderReview, verdicts[0].Result.State)
		assert.Equal(t, "d1", verdicts[0].Result.Engaged())
		assert.True(t, verdicts[0].NeedsOperator)
	}
}

func TestDriverRule(t *testing.T) {
	cab := func(key string, assigned Epoch, created int) *Booking {
		return booked("ayr", key, 101, created).under(assigned, assign("d1"))
	}
	for why, c := range map[string]struct{ winner, loser *Booking }{
		"ARRIVED beats ASSIGNED": {cab("a", 202, 9).under(202, arrive("d1")), cab("b", 101, 0)},
		"101 beats 202":          {cab("a", 101, 9), cab("b", 202, 0)},
		"the earlier wins":       {cab("a", 101, 0), cab("b", 101, 9)},
	} {
		t.Run(why, func(t *testing.T) {
			verdicts := JudgeDriver([]*Booking{c.loser, c.winner}, func(ID) Limits { return limits }, owning("ayr"))
			require.Len(t, verdicts, 1)
			v := verdicts[0]
			assert.Same(t, c.loser, v.Loser)
			assert.True(t, v.Result.IsWaiting())
			assert.Equal(t, healing.Time.Add(limits.Matching), v.Result.MatchBy)
			assert.Contains(t, v.Why, why)
		})
	}
}

func TestOwnersJudgingApartLeaveOneBooking(t *testing.T) {
	cities := []string{"ayr", "bath", "cork"}
	rapid.Check(t, func(t *rapid.T) {
		var active []*Booking
		for _, key := range []string{"a", "b", "c", "d", "e"}[:rapid.IntRange(2, 5).Draw(t, "bookings")] {
			epoch := rapid.SampledFrom([]Epoch{101, 202, 303}).Draw(t, "epoch")
			b := booked(rapid.SampledFrom(cities).Draw(t, "city"), key, epoch, rapid.IntRange(0, 3).Draw(t, "created"))
			if rapid.IntRange(0, 3).Draw(t, "begun") == 3 {
				b = b.under(epoch, board(key))
			}
			active = append(active, b)
		}
		left := slices.Clone(active)
		for range 2 { // a verdict for an heir waits for its owner's word
			known := slices.Clone(left)
			for _, city := range cities {
				verdicts, heirs := JudgeRider(rapid.Permutation(known).Draw(t, "order"), owning(city))
				for _, v := range verdicts {
					require.Equal(t, v.Loser.Began, v.Result.State == UnderReview)
					left = slices.DeleteFunc(left, func(b *Booking) bool { return b == v.Loser })
				}
				for _, heir := range heirs {
					left[slices.IndexFunc(left, func(b *Booking) bool { return b.ID == heir.ID })] = heir
				}
			}
		}
		require.Len(t, left, 1)
		require.Equal(t, slices.ContainsFunc(active, (*Booking).IsCab), left[0].Began)
	})
}

func TestOnlyTheBookingThatWillStandMayGetACab(t *testing.T) {
	senior, junior := booked("ayr", "a", 101, 0), booked("bath", "b", 102, 9)
	assert.True(t, MayGetCab(junior, []*Booking{junior}))
	assert.True(t, MayGetCab(senior, []*Booking{junior, senior}))
	assert.False(t, MayGetCab(junior, []*Booking{junior, senior}))
	assert.False(t, MayGetCab(senior, []*Booking{junior.under(102, assign("d1")), senior}), "the junior's cab must go first")
}
