package ledger_test

import (
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// splitBrain has west take ayr, with all that east has written, unknown to east.
func splitBrain(east, west *region) {
	west.hear(east)
	west.do(&ledger.TakeCity{City: "ayr"})
	west.judge()
}

func TestACoveringVersionIsTakenWithNoNewWrite(t *testing.T) {
	east, west, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	splitBrain(east, west)
	east.assign(id, "d1")
	settle(east, west)
	assert.Equal(t, booking.Vector{{Epoch: 101, Count: 3}}, west.get(id).Vector)
	assert.True(t, west.Entry(id).Admitted)
	assert.Empty(t, west.Conflicts)
	assert.Empty(t, west.Splits)
}

func TestAForkIsMergedByTheOwnerAlone(t *testing.T) {
	east, west, north := regions(t)
	splitBrain(east, west)
	id := east.assign(east.book("ayr", "r1", "k"), "d1")
	west.assign(west.book("ayr", "r1", "k"), "d2")
	east.hear(west)
	assert.Empty(t, east.judge())
	assert.Len(t, east.Entry(id).Rivals, 1)

	settle(east, west, north)
	for _, r := range []*region{east, west, north} {
		assert.Equal(t, "d1", r.get(id).Driver(), "the lower epoch wins")
		assert.Empty(t, r.Entry(id).Rivals)
		require.Len(t, r.Conflicts, 1)
		assert.Equal(t, "d2", r.Conflicts[0].GetLoser().GetDriverId())
	}
	assert.Equal(t, "d2", west.Releases[0].Driver)
}

func TestAnOwnerWritesOnOneSideOfAFork(t *testing.T) {
	east, west, _ := regions(t)
	id := east.assign(east.book("ayr", "r1", "k"), "d1")
	west.hear(east)
	west.do(&ledger.TakeCity{City: "ayr"})
	west.change(id, ledger.Unassign("d1")) // before the booking is admitted
	east.change(id, ledger.Arrive("d1"))
	west.hear(east)

	// On east's side, which is further, this would seem to follow the giving up.
	err := west.try(&ledger.ChangeBooking{ID: id, Step: ledger.Start("d1")})
	assert.True(t, is[*booking.TransitionError](err))
	settle(east, west)
	assert.Equal(t, booking.Matching, east.get(id).State)
}

func TestNothingLosesToAForkThatHasEndedOnOneSide(t *testing.T) {
	for rule, rider := range map[string]string{"rider": "r1", "driver": "r2"} {
		t.Run(rule, func(t *testing.T) {
			east, west, north := regions(t)
			theirs := east.book("ayr", "r1", "k")
			splitBrain(east, west)
			east.assign(theirs, "d1")
			west.change(theirs, callOff)
			north.clock = time.Second
			ours := north.assign(north.book("cork", rider, "other"), "d1")

			north.hear(east, west)
			assert.Empty(t, north.judge())
			settle(east, west, north)
			assert.Equal(t, booking.Assigned, east.get(ours).State)
		})
	}
}

func TestNoJudgingInTheMiddleOfAReplay(t *testing.T) {
	east, west, _ := regions(t)
	west.hear(east)
	east.change(east.book("ayr", "r1", "first"), callOff)
	west.clock = time.Minute
	ours := west.book("bath", "r1", "second")

	require.NoError(t, west.read(east, 1)) // the first booking looks active
	reported := west.judging(east)
	assert.Equal(t, ledger.ErrMidReplay, west.try(reported), "east's head lies ahead")

	west.hear(east)
	west.do(reported)
	assert.Equal(t, booking.Matching, west.get(ours).State)
	assert.Empty(t, west.Unsettled("west"))
}

func TestNoJudgingBetweenPages(t *testing.T) {
	east, west, north := regions(t)
	first, second := west.absorb(east), west.absorb(north)
	assert.Equal(t, ledger.ErrMidReplay, west.try(west.judging()))
	west.do(first)
	assert.Equal(t, ledger.ErrMidReplay, west.try(west.judging()), "the other fetch goes on")
	west.do(&ledger.AdoptCursors{From: "north", Partial: true})
	assert.Equal(t, ledger.ErrMidReplay, west.try(west.judging()), "that ended no fetch")
	west.do(second)
	assert.NoError(t, west.try(west.judging()))

	west.absorb(east)
	west.clock = time.Minute
	assert.NoError(t, west.try(west.judging()), "the fetch was abandoned")
}

func TestABookingOutOfTimeBeatsNobody(t *testing.T) {
	east, west, _ := regions(t)
	splitBrain(east, west)
	stale := east.book("ayr", "r1", "stale")
	west.clock = time.Hour
	fresh := west.book("ayr", "r1", "fresh")
	west.hear(east)
	assert.Empty(t, west.judge())
	assert.Equal(t, booking.NoDriver, west.get(stale).Cancellation.Reason)
	assert.True(t, west.get(fresh).IsWaiting())
}

func TestADriverKeepsOneCab(t *testing.T) {
	east, west, _ := regions(t)
	loser, winner := east.assign(east.book("ayr", "r1", "k"), "d1"), west.assign(west.book("bath", "r2", "k"), "d1")
	west.change(winner, ledger.Arrive("d1"))
	settle(east, west)
	assert.Equal(t, booking.Arrived, east.get(winner).State)
	assert.True(t, west.get(loser).IsWaiting())
	assert.True(t, east.offer(loser, "d2").Stands)
}

func TestAWinnerWaitsOutsideWhileAFrozenCityHoldsItsPlace(t *testing.T) {
	east, west, _ := regions(t)
	winner := east.book("ayr", "r1", "first")
	west.clock = time.Second
	loser := west.book("bath", "r1", "second")
	freeze := &ledger.FreezeCity{City: "bath"}
	west.do(freeze)
	splitBrain(east, west)
	assert.False(t, west.Entry(winner).Admitted)

	west.do(&ledger.ThawCity{Frozen: freeze.Frozen})
	west.judge()
	assert.True(t, west.Entry(winner).Admitted)
	assert.Equal(t, winner.String(), west.get(loser).Cancellation.SupersededBy)
}

func TestAClosedConflictIsReplicated(t *testing.T) {
	east, west, _ := regions(t)
	east.change(east.assign(east.book("ayr", "r1", "k"), "d1"), ledger.Arrive("d1"), ledger.Start("d1"))
	west.change(west.assign(west.book("bath", "r2", "k"), "d1"), ledger.Arrive("d1"), ledger.Start("d1"))
	settle(east, west)
	require.True(t, east.Conflicts[0].GetNeedsOperator())

	closing := &ledger.CloseConflict{Conflict: east.Conflicts[0], Actor: "desk", Note: "rang the driver"}
	assert.True(t, ledger.Fenced(east.try(closing)), "the loser's city is west's")
	west.do(closing)
	east.hear(west)
	assert.False(t, east.Conflicts[0].GetNeedsOperator())
	assert.Equal(t, "desk", east.Conflicts[0].GetClosedBy())
}

// Pair by pair, east's booking beats west's by its epoch, west's beats north's by
// its age, and north's beats east's by its age.
func TestARingOfThreeLeavesOneBooking(t *testing.T) {
	links := [][2]int{{0, 1}, {0, 2}, {1, 0}, {1, 2}, {2, 0}, {2, 1}}
	survivors := map[booking.ID]bool{}
	for arrivals := range permutations(links) {
		for eager := range 1 << 3 { // which regions judge at each arrival, not just in the end
			east, west, north := regions(t)
			all := []*region{east, west, north}
			splitBrain(east, west)
			east.clock, north.clock = 20*time.Second, 10*time.Second
			ids := []booking.ID{east.book("ayr", "r1", "a"), west.book("ayr", "r1", "b"), north.book("cork", "r1", "c")}
			booked := []int64{east.head().Position, west.head().Position, north.head().Position}

			for _, link := range arrivals {
				to, from := all[link[0]], all[link[1]]
				require.NoError(t, to.read(from, int(booked[link[1]]-to.Cursors[from.Name].Position)))
				if eager>>link[0]&1 == 1 {
					to.judge()
				}
			}
			settle(all...)

			active := slices.DeleteFunc(ids, func(id booking.ID) bool { return !north.get(id).IsActive() })
			require.Len(t, active, 1, "arrivals %v, eager %03b", arrivals, eager)
			survivors[active[0]] = true
		}
	}
	assert.True(t, survivors[order("ayr", "r1", "a").ID], "inherited seniority never decided")
}

func permutations[T any](items []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		if len(items) == 0 {
			yield(nil)
		}
		for i, item := range items {
			for rest := range permutations(slices.Concat(items[:i], items[i+1:])) {
				if !yield(append(rest, item)) {
					return
				}
			}
		}
	}
}

func TestAdmittedBookingsPassABarrierAgain(t *testing.T) {
	east, west, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	west.hear(east)
	west.do(&ledger.TakeCity{City: "ayr"})
	assert.False(t, west.offer(id, "d1").Stands, "it is not admitted yet")
	cleared := west.head().Position
	west.judge()
	early := &ledger.Offer{ID: id, Driver: "d1", Cleared: cleared}
	west.do(early)
	assert.False(t, early.Stands)
	assert.True(t, west.offer(id, "d1").Stands)
}
