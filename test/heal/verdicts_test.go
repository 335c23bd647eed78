package heal_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	merged      = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_MERGED
	rematched   = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_REMATCHED
	cancelled   = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_CANCELLED
	underReview = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_UNDER_REVIEW
)

func TestASplitBrainHealsByTheRules(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	c.splitMumbai()
	require.Contains(t, c.operate("status"), "SPLIT BRAIN: ap-south-1 and eu-west-1 both serve bom")

	// The higher epoch goes first each time, so that no verdict is down to age.
	low, high := c.In(india), c.In(europe)
	forkLoser, forkWinner := assign(high, "one key", "key", "amy"), assign(low, "one key", "key", "ben")
	riderLoser, riderWinner := assign(high, "two keys", "a", "cho"), assign(low, "two keys", "b", "dev")
	driverLoser, driverWinner := assign(high, "left behind", "key", "eva"), assign(low, "picked up", "key", "eva")
	begunWinner, begunLoser := assign(high, "boarded", "a", "fay").begin(), assign(low, "boarded", "b", "gil")
	tripLoser, tripWinner := assign(high, "boarded twice", "a", "hal").begin(), assign(low, "boarded twice", "b", "ida").begin()
	elsewhere := tc.Request("bom", "two requests", "key")
	elsewhere.VehicleType = "van"
	overruled := high.Send(elsewhere)
	elsewhere.VehicleType = "rickshaw"
	low.Send(elsewhere)
	high.Cancel(high.Book("bom", "untroubled", "a").GetId())
	low.Cancel(low.Book("bom", "untroubled", "b").GetId())

	// Those who lose have their streams open on their own side, from before the heal.
	var awaitNews []func()
	for _, loser := range []cab{forkLoser, riderLoser, driverLoser, begunLoser} {
		d := loser.driver
		driver, err := d.API.WatchDriver(tc.Context(t), &onecabv1.WatchDriverRequest{DriverId: d.ID, CityId: d.City})
		require.NoError(t, err)
		rider, err := d.API.WatchBooking(tc.Context(t), &onecabv1.WatchBookingRequest{BookingId: loser.GetId()})
		require.NoError(t, err)
		tc.Until(t, driver, func(m *onecabv1.WatchDriverResponse) bool { return m.GetBooking().GetId() == loser.GetId() })
		tc.Until(t, rider, func(m *onecabv1.WatchBookingResponse) bool { return m.GetBooking().GetDriverId() == d.ID })
		awaitNews = append(awaitNews, func() {
			released := tc.Until(t, driver, func(m *onecabv1.WatchDriverResponse) bool { return m.GetReleased() != nil }).GetReleased()
			require.Equal(t, loser.GetId(), released.GetBookingId())
			require.Equal(t, onecabv1.ReleaseReason_RELEASE_REASON_CONFLICT, released.GetReason())
			require.Equal(t, loser.GetId(), d.Beat().GetReleased().GetBookingId())
			tc.Until(t, rider, func(m *onecabv1.WatchBookingResponse) bool {
				return m.GetBooking().GetState() == booking.Cancelled || m.GetBooking().GetDriverId() != d.ID
			})
		})
	}

	c.Rejoin(india)
	c.AwaitAgreement()
	for _, await := range awaitNews {
		await()
	}
	for _, winner := range []cab{forkWinner, riderWinner, driverWinner, begunWinner, tripWinner} {
		now := high.Get(winner.GetId())
		require.Equal(t, winner.GetState(), now.GetState())
		require.Equal(t, winner.driver.ID, now.GetDriverId())
	}
	requireDuplicate(t, high.Get(riderLoser.GetId()), riderWinner.GetId())
	requireDuplicate(t, high.Get(begunLoser.GetId()), begunWinner.GetId())
	require.Equal(t, booking.Matching, high.Get(driverLoser.GetId()).GetState())
	require.Equal(t, booking.UnderReview, high.Get(tripLoser.GetId()).GetState())
	require.Equal(t, "rickshaw", high.Get(overruled.GetId()).GetVehicleType())

	verdicts := map[string]struct {
		rule    onecabv1.ConflictRule
		outcome onecabv1.ConflictOutcome
		why     string
	}{
		forkLoser.GetId():   {booking.ForkRule, merged, "Both were ASSIGNED, so the lower fencing epoch wins: 101 beats 202"},
		overruled.GetId():   {booking.ForkRule, merged, "different rides under one key"},
		riderLoser.GetId():  {booking.RiderRule, cancelled, "booked under the lower fencing epoch (101 beats 202)"},
		begunLoser.GetId():  {booking.RiderRule, cancelled, "its ride has begun"},
		tripLoser.GetId():   {booking.RiderRule, underReview, "booked under the lower fencing epoch"},
		driverLoser.GetId(): {booking.DriverRule, rematched, `Driver "eva" had more than one booking`},
	}
	conflicts, receipt := c.conflicts(), c.receipt()
	require.Len(t, conflicts, len(verdicts))
	for _, got := range conflicts {
		want := verdicts[got.GetLoser().GetId()]
		assert.Equal(t, want.rule, got.GetRule())
		assert.Equal(t, want.outcome, got.GetOutcome())
		assert.Contains(t, got.GetExplanation(), want.why)
		assert.Equal(t, want.outcome, receipt.GetOutcomes()[got.GetLoser().GetId()])
	}
	require.Regexp(t, `Healed at .*\n`+
		` +Bookings written: 7 by ap-south-1, 7 by eu-west-1\.\n`+
		` +Kept 6, merged 2, back to matching 1, cancelled 2, under review 1\.`, c.operate("conflicts"))
	require.EqualValues(t, len(verdicts), c.Node(europe).Metric(t, "onecab_conflicts_total"))
	for _, region := range c.Names {
		require.Zero(t, c.Node(region).Metric(t, "onecab_duplicate_active_trips"))
	}

	open := c.conflicts("--open")
	require.Len(t, open, 2)
	require.Contains(t, c.operate("conflicts", "--open"), "onecab review close "+tripLoser.GetId())
	require.Contains(t, c.operate("review", "list"), tripLoser.GetId())
	require.Contains(t, c.refused("review", "close", riderWinner.GetId(), "--cancel"), "has not begun")
	require.Contains(t, c.operate("review", "close", tripLoser.GetId(), "--complete"), "COMPLETED")
	require.Contains(t, c.operate("review", "close", tripWinner.GetId(), "--cancel"), "CANCELLED")
	require.Contains(t, c.operate("review", "list"), "No ride is under review")
	for _, conflict := range open {
		require.Regexp(t, `Closed by test-admin at .* rang the rider`, c.operate("conflicts", "close", conflict.GetId(), "--note", "rang the rider"))
	}
	require.Contains(t, c.refused("conflicts", "close", tripLoser.GetId()), "there is no conflict")
	require.Empty(t, c.conflicts("--open"))
}

// Not parallel: the promise holds while barriers finish in time.
func TestTwoDevicesNeverGetTwoCabs(t *testing.T) {
	c := start(t, 2)
	devices := map[string]tc.Caller{"bom": c.In(india), "lon": c.In(europe)}
	for n, races := 0, 0; races < 10; n++ {
		require.Less(t, n, 1000, "the two devices hardly ever raced")
		var (
			name = fmt.Sprint("rider-", n)
			wg   sync.WaitGroup
			won  = make(chan *onecabv1.Booking, len(devices))
		)
		for city, at := range devices {
			at.Driver(city, city+" driver", 100)
		}
		for city, at := range devices {
			wg.Go(func() {
				if res, err := at.API.BookRide(t.Context(), tc.Request(city, name, city)); err == nil {
					won <- res.GetBooking()
				} else {
					assert.ErrorIs(t, err, client.RiderHasActiveBooking)
				}
			})
		}
		wg.Wait()
		close(won)
		races += len(won) - 1

		// A driver's first offer is the ride's second version; so is its cancellation.
		var standing []*onecabv1.Booking
		for b := range won {
			b = devices[b.GetCityId()].Await(b.GetId(), func(b *onecabv1.Booking) bool { return b.GetRevision() > 1 })
			if b.GetState() == booking.Matching {
				standing = append(standing, b)
			} else {
				require.EqualValues(t, 2, b.GetRevision(), "the loser was offered to a driver")
			}
		}
		require.Len(t, standing, 1)
		city, id := standing[0].GetCityId(), standing[0].GetId()
		devices[city].Driver(city, city+" driver", 100).Take(id)
		devices[city].Cancel(id)
	}
}

func TestTwoDevicesAcrossACut(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	c.Isolate(india)
	older, newer := assign(c.In(india), "twice", "phone", "driver"), c.In(europe).Book("lon", "twice", "tablet")
	londoner := c.In(europe).Driver("lon", "londoner", 100)
	londoner.Take(newer.GetId())

	// This one ends so far down India's log that it looks active for most of the replay.
	ended, survivor := c.In(india).Book("bom", "came back", "phone"), c.In(europe).Book("lon", "came back", "tablet")
	for n := range 300 {
		filler := tc.Request("bom", fmt.Sprint("filler-", n), "key")
		filler.Metadata = map[string]string{"padding": strings.Repeat("x", 4000)}
		c.In(india).Send(filler)
	}
	c.In(india).Cancel(ended.GetId())

	c.Rejoin(india)
	c.AwaitAgreement()
	requireDuplicate(t, c.In(europe).Get(newer.GetId()), older.GetId())
	require.Equal(t, booking.Assigned, c.In(india).Get(older.GetId()).GetState())
	require.Equal(t, newer.GetId(), londoner.Beat().GetReleased().GetBookingId())
	londoner.Take(survivor.GetId())
	conflicts := c.conflicts()
	require.Len(t, conflicts, 1)
	require.Contains(t, conflicts[0].GetExplanation(), "Across cities, "+older.GetId()+" wins because it was booked first")
}

// By epoch the last booking beats the first, which by age beats the second, which
// by age beats the last. Judged pair by pair, none would be left.
func TestARingOfThreeLeavesOneStanding(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]string{"the city heals first": india, "the other city is heard first": america} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, 3)
			c.splitMumbai()
			c.cut(europe, america)
			oldest := c.In(europe).Book("bom", "rider", "a")
			middle := c.In(america).Book("nyc", "rider", "b")
			newest := c.In(india).Book("bom", "rider", "c")

			c.restore(europe, first)
			loser := map[string]*onecabv1.Booking{india: oldest, america: middle}[first]
			c.In(europe).AwaitState(loser.GetId(), booking.Cancelled)
			c.Rejoin(america)
			c.Rejoin(india)

			c.AwaitAgreement()
			require.Equal(t, booking.Matching, c.In(europe).Get(newest.GetId()).GetState())
			requireDuplicate(t, c.In(europe).Get(oldest.GetId()), newest.GetId())
			requireDuplicate(t, c.In(america).Get(middle.GetId()), newest.GetId(), oldest.GetId())
		})
	}
}
