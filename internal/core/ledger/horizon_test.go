package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
)

// patience is how long a booking in doubt waits, under the default limits.
const patience = 15 * time.Second

// judgeWithout is a round of the reconciler in which one peer is silent.
func (r *region) judgeWithout(silent *region, waited ledger.Waits) *ledger.Judge {
	r.t.Helper()
	c := r.judging()
	c.Horizon.Silent, c.Waited = []int32{silent.Number}, waited
	r.do(c)
	return c
}

func (r *region) finish(id booking.ID, driver string) {
	r.t.Helper()
	r.change(id, ledger.Arrive(driver), ledger.Start(driver), ledger.Complete(driver, nil))
}

// West holds two bookings of ayr's, and does not know that the senior has ended. The
// junior would beat it by its epoch, and inherit enough to beat west's own; but the
// owner knows better, and has the junior lose to west's.
func TestSeniorityIsNotInheritedFromAStaleCopy(t *testing.T) {
	for name, end := range map[string]func(*region, booking.ID){
		"cancelled": func(r *region, id booking.ID) { r.change(id, callOff) },
		"completed": func(r *region, id booking.ID) { r.finish(r.assign(id, "d1"), "d1") },
	} {
		t.Run(name, func(t *testing.T) {
			east, west, north := regions(t)
			splitBrain(east, north)
			west.clock, east.clock = time.Second, 2*time.Second
			ended, middle, junior := north.book("ayr", "r1", "a"), west.book("bath", "r1", "b"), east.book("ayr", "r1", "c")
			west.hear(north, east)
			end(north, ended)
			north.hear(east, west)
			north.judge()
			west.judge()

			settle(east, west, north)
			assert.Equal(t, middle.String(), east.get(junior).Cancellation.SupersededBy)
			assert.True(t, east.get(middle).IsWaiting())
			assert.Empty(t, west.Unsettled("west"))
		})
	}
}

func TestNothingLosesToASilentRegionsBooking(t *testing.T) {
	for way, bring := range map[string]func(east, west, north *region){
		"a stream that broke": func(east, west, _ *region) { west.hear(east) },
		"a relay": func(east, west, north *region) {
			north.hear(east)
			records, err := north.Records("east", ledger.Cursor{}, 1000)
			require.NoError(t, err)
			west.do(ledger.NewApply(records))
		},
		"an abandoned fetch": func(east, west, _ *region) {
			page, err := memstore.Page(east.Entries)
			require.NoError(t, err)
			west.do(&ledger.ApplyPage{From: "east", News: ledger.ReadNews(page)})
		},
	} {
		for rule, rider := range map[string]string{"rider": "r1", "driver": "r2"} {
			for fate, ends := range map[string]bool{"ended": true, "goes on": false} {
				t.Run(way+"/"+rule+"/"+fate, func(t *testing.T) {
					east, west, north := regions(t)
					theirs := east.assign(east.book("ayr", "r1", "k"), "d1")
					west.clock = time.Second
					ours := west.assign(west.book("bath", rider, "other"), "d1")
					bring(east, west, north)
					if ends {
						east.finish(theirs, "d1")
					}

					west.clock = time.Minute
					head := west.head()
					round := west.judgeWithout(east, nil)
					assert.Empty(t, round.Verdicts)
					assert.Zero(t, round.Settled)
					assert.Equal(t, head, west.head(), "waiting writes nothing")

					west.hear(east)
					west.judge()
					assert.Equal(t, ends, west.get(ours).IsCab(), "it is judged once east is heard, news or not")
					assert.Empty(t, west.Unsettled("west"))
				})
			}
		}
	}
}

// halfHealed leaves west, which took ayr a while ago, with half of east's log: a cab
// that looks active, beside west's own booking of the same rider or driver.
func halfHealed(t *testing.T, rider string) (east, west *region, theirs, ours booking.ID) {
	east, west, _ = regions(t)
	splitBrain(east, west)
	theirs = east.assign(east.book("ayr", "r1", "k"), "d1")
	west.clock = time.Minute
	ours = west.assign(west.book("ayr", rider, "other"), "d1")
	west.hear(east)
	east.finish(theirs, "d1")
	return east, west, theirs, ours
}

func TestABookingInDoubtWaitsForItsWriter(t *testing.T) {
	east, west, theirs, ours := halfHealed(t, "r1")
	round := west.judgeWithout(east, nil)
	west.clock += patience - time.Second
	assert.Empty(t, west.judgeWithout(east, round.Waiting).Verdicts)
	assert.False(t, west.Entry(theirs).Admitted)

	settle(west, east)
	assert.Equal(t, booking.Assigned, west.get(ours).State)
	assert.Empty(t, west.Conflicts)
}

func TestABookingInDoubtYieldsIfItsWriterStaysSilent(t *testing.T) {
	for rule, rider := range map[string]string{"rider": "r1", "driver": "r2"} {
		t.Run(rule, func(t *testing.T) {
			east, west, theirs, ours := halfHealed(t, rider)
			round := west.judgeWithout(east, nil)
			west.clock += patience
			assert.Len(t, west.judgeWithout(east, round.Waiting).Verdicts, 1)
			assert.False(t, west.get(theirs).IsCab())
			assert.Empty(t, west.Unsettled("west"))

			settle(west, east)
			assert.Equal(t, booking.Assigned, east.get(ours).State)
			assert.Equal(t, booking.Completed, east.get(theirs).State)
		})
	}
}

func TestAFailoverAdmitsWithoutWaitingForTheFormerOwner(t *testing.T) {
	east, west, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	west.hear(east)
	west.do(&ledger.TakeCity{City: "ayr"})
	west.judgeWithout(east, nil)
	assert.True(t, west.offer(id, "d1").Stands)
}

func TestTwoCabsDoNotOutlastAFailoverFromARegionThatNeverReturns(t *testing.T) {
	east, west, north := regions(t)
	senior := east.assign(east.book("ayr", "r1", "k"), "d1")
	north.clock = time.Second
	junior := north.assign(north.book("cork", "r1", "other"), "d2")
	west.hear(east, north)
	west.do(&ledger.TakeCity{City: "ayr"})
	north.hear(east, west)
	assert.Empty(t, north.judgeWithout(east, nil).Verdicts)

	round := west.judgeWithout(east, nil)
	west.clock += patience
	west.judgeWithout(east, round.Waiting)
	north.hear(west)
	north.judgeWithout(east, nil)
	assert.Equal(t, senior.String(), north.get(junior).Cancellation.SupersededBy)
}

func TestABookingLostInARestoreOutlivesAFetchThatBreaksOff(t *testing.T) {
	east, west, _ := regions(t)
	ended := east.book("ayr", "r1", "first")
	backup := east.Backup()
	east.clock = time.Second
	east.change(ended, callOff)
	ride := east.book("ayr", "r1", "second")
	west.hear(east)

	east.DB = backup
	east.do(&ledger.RenewEpochs{})
	page, err := memstore.Page([]ledger.Entry{west.Entry(ride)})
	require.NoError(t, err)
	east.do(&ledger.ApplyPage{From: "west", News: ledger.ReadNews(page)})
	var waited ledger.Waits
	for range 2 {
		east.clock += patience
		round := east.judging()
		round.Waited = waited
		east.do(round)
		waited = round.Waiting
	}
	assert.True(t, east.offer(ride, "d1").Stands)

	east.do(east.absorb(west))
	east.judge()
	assert.Equal(t, booking.ByRider, east.get(ended).Cancellation.Reason)
}
