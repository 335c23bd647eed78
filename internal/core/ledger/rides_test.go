package ledger_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

func TestEachCommandOfABatchHasItsOwnResult(t *testing.T) {
	east, _, _ := regions(t)
	van := booking.NewOrder("ayr", &booking.Request{RiderId: "r1", IdempotencyKey: "k", VehicleType: "van"}, 0)
	first, retry := &ledger.Book{Order: order("ayr", "r1", "k")}, &ledger.Book{Order: order("ayr", "r1", "k")}
	errs := east.batch(
		first,
		retry,
		&ledger.Book{Order: van},
		&ledger.Book{Order: order("ayr", "r1", "second")},
		&ledger.Book{Order: order("bath", "r2", "k")},
		&ledger.ChangeBooking{ID: order("ayr", "r3", "k").ID, Step: callOff},
		&ledger.ChangeBooking{ID: first.Order.ID, Step: callOff},
		&ledger.Book{Order: order("ayr", "r1", "second")},
	)
	assert.Equal(t, []error{
		nil,
		nil,
		booking.ErrKeyReused,
		&booking.RiderBusyError{Active: first.Order.ID},
		&ledger.NotOwnerError{Tenure: east.Tenures["bath"]},
		ledger.ErrNotFound,
		nil,
		nil,
	}, errs)
	assert.True(t, retry.Replayed && !first.Replayed)
	assert.Same(t, first.Result, retry.Result)
	assert.EqualValues(t, 2, east.head().Position, "one record holds the batch")
}

func TestBookingsOfOtherRegionsCount(t *testing.T) {
	east, west, _ := regions(t)
	cab := west.assign(west.book("bath", "r1", "k"), "d1")
	east.hear(west)
	assert.Equal(t, booking.ErrKeyReused, east.try(&ledger.Book{Order: order("ayr", "r1", "k")}))
	assert.Equal(t, &booking.RiderBusyError{Active: cab}, east.try(&ledger.Book{Order: order("ayr", "r1", "other")}))
	offer := east.offer(east.book("ayr", "r2", "k"), "d1")
	assert.True(t, offer.DriverBusy && !offer.Stands)
}

func TestOneOfferFollowsTheBarrier(t *testing.T) {
	east, _, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	early := &ledger.Offer{ID: id, Driver: "d1", Cleared: east.head().Position - 1}
	east.do(early)
	assert.False(t, early.Stands)

	assert.True(t, east.offer(id, "d1").Stands)
	assert.True(t, east.offer(id, "d1").Stands, "a retry finds the standing offer")
	assert.False(t, east.offer(id, "d2").Stands)
	assert.Len(t, east.get(id).Turns, 1)
}

func TestAcceptHeedsNewsSinceTheOffer(t *testing.T) {
	for name, elsewhere := range map[string]struct{ rider, driver string }{
		"the rider has a cab":  {"r1", "d2"},
		"the driver has a cab": {"r2", "d1"},
	} {
		t.Run(name, func(t *testing.T) {
			east, west, _ := regions(t)
			id := east.book("ayr", "r1", "k")
			east.offer(id, "d1")
			west.assign(west.book("bath", elsewhere.rider, "other"), elsewhere.driver)
			east.hear(west)
			assert.Equal(t, &booking.OfferError{State: booking.Matching}, east.accept(id))
			assert.Equal(t, booking.Withdrawn, east.get(id).Turns[0].Outcome)
		})
	}
}

func TestSilenceCountsFromTakingTheCity(t *testing.T) {
	east, west, _ := regions(t)
	id := east.assign(east.book("ayr", "r1", "k"), "d1")
	west.hear(east)
	west.clock = time.Hour
	west.do(&ledger.TakeCity{City: "ayr"})
	west.judge()

	west.clock += west.Limits.PickupSilence - time.Second
	west.do(&ledger.Expire{ID: id})
	assert.Equal(t, booking.Assigned, west.get(id).State)
	west.clock += time.Second
	assert.Equal(t, west.Now(), west.Entry(id).Due)
	west.do(&ledger.Expire{ID: id})
	assert.Equal(t, booking.Matching, west.get(id).State)
	assert.Equal(t, west.get(id).Releases(), west.Releases)
	assert.Len(t, west.Releases, 1)
}

func TestAnOperatorClosesOnlyBegunRides(t *testing.T) {
	for _, to := range []booking.State{booking.Completed, booking.Cancelled} {
		east, _, _ := regions(t)
		id, closing := east.assign(east.book("ayr", "r1", "k"), "d1"), ledger.CloseReview(to, nil, "rang the rider")
		assert.True(t, is[*booking.TransitionError](east.try(&ledger.ChangeBooking{ID: id, Step: closing})))
		east.change(id, ledger.Arrive("d1"), ledger.Start("d1"), closing)
		assert.Equal(t, to, east.get(id).State)
	}
}

// The store answers ErrBadData by splitting the batch, so the others commit.
func TestAVersionThatCouldNotBeReadBackIsNotWritten(t *testing.T) {
	east, _, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	for _, c := range []ledger.Command{
		&ledger.Offer{ID: id, Driver: strings.Repeat("d", 256), Cleared: east.head().Position},
		&ledger.ChangeBooking{ID: id, Actor: "\xff", Step: callOff},
	} {
		_, _, err := east.Execute(east.DB, []ledger.Command{c})
		require.ErrorIs(t, err, ledger.ErrBadData)
	}
}
