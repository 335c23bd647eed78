package traffic

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	// testCard is one that no provider takes for real.
	testCard = "pm_card_visa"
	// lengthKey is the metadata by which a rider tells the driver how long the ride takes.
	lengthKey = "drill_ride_length"
	shortRide = 400 * time.Millisecond
	// Rides booked on two devices are this much longer, so that a heal finds them under way.
	longRideFactor = 4
	// patience is how long a rider waits for a driver.
	patience = 5 * time.Second
	// hangUpWithin is about as long as a commit, so that some calls get through and some do not.
	hangUpWithin = 8 * time.Millisecond
)

type rider struct{ person }

// ride is one device's attempt at one ride, with its random choices made.
type ride struct {
	*phone
	order       *onecabv1.BookRideRequest
	city        string
	manner      history.Manner
	patience    time.Duration
	hangUpAfter time.Duration // zero for never, as is cancelAfter
	cancelAfter time.Duration
}

// live takes one ride after another.
func (r rider) live(ctx context.Context) {
	for n := 1; wake.Sleep(ctx, r.upTo(pollEvery)) == nil; n++ {
		var devices sync.WaitGroup
		length := cmp.Or(r.length, shortRide+r.upTo(2*shortRide))
		if r.chance(r.odds.TwoDevices) {
			length *= longRideFactor
			elsewhere := r.cities[(slices.Index(r.cities, r.city)+1)%len(r.cities)]
			second := r.newRide(elsewhere, fmt.Sprintf("ride-%db", n), length)
			second.manner, second.region = history.SecondDevice, r.history.Owners[elsewhere]
			devices.Go(func() { second.take(ctx) })
		}
		first := r.newRide(r.city, fmt.Sprintf("ride-%d", n), length)
		if r.chance(r.odds.DoubleTap) {
			r.tapAgain(ctx, first)
		}
		first.take(ctx)
		devices.Wait()
	}
}

func (r rider) newRide(city, key string, length time.Duration) ride {
	next := ride{phone: r.phone(), city: city, manner: r.manner, patience: r.patience, order: &onecabv1.BookRideRequest{
		RiderId: r.id, IdempotencyKey: key, Pickup: r.pickups[city], Dropoff: r.pickups[city], VehicleType: r.vehicle,
		EstimatedFare: &onecabv1.Money{CurrencyCode: "USD", AmountMinor: 500 + r.random.Int64N(3000)},
		Metadata:      map[string]string{lengthKey: length.String()},
	}}
	if r.history.Cards {
		next.order.Card = &onecabv1.Card{Customer: r.history.Run, PaymentMethod: testCard}
	}
	if r.chance(r.odds.LostAnswer) {
		next.hangUpAfter = 1 + r.upTo(hangUpWithin)
	}
	if r.chance(r.odds.Cancel) {
		next.cancelAfter = 1 + r.upTo(length)
	}
	return next
}

// tapAgain sends the same order through any region at once, and does not wait.
func (r rider) tapAgain(ctx context.Context, again ride) {
	again.phone, again.manner = r.phoneAnywhere(), history.DoubleTap
	if r.chance(0.3) {
		again.order, again.manner = proto.CloneOf(again.order), history.Parked
		again.order.OnPartition = onecabv1.OnPartition_ON_PARTITION_PARK
	}
	r.people.Go(func() { _, _ = again.try(ctx, again.booking(again.manner), again.book) })
}

func (r ride) booking(manner history.Manner) history.Call {
	return history.Call{Op: history.Book, Manner: manner, City: r.city, Rider: r.order.GetRiderId(), Key: r.order.GetIdempotencyKey()}
}

func (r ride) book(ctx context.Context, api *client.Client) (answer, error) {
	return api.BookRide(ctx, r.order)
}

// take books, and follows the ride to its end. A rider who turns out to have
// another booking follows that one.
func (r ride) take(ctx context.Context) {
	if r.hangUpAfter > 0 {
		_, _ = r.try(ctx, r.booking(history.HungUp), func(ctx context.Context, api *client.Client) (answer, error) {
			ctx, hangUp := context.WithCancel(ctx)
			defer hangUp()
			defer time.AfterFunc(r.hangUpAfter, hangUp).Stop()
			return r.book(ctx, api)
		})
	}
	switch res, failure := r.call(ctx, r.booking(r.manner), r.book); {
	case failure == nil:
		r.follow(ctx, res.GetBooking().GetId())
	case failure.Reason == client.RiderHasActiveBooking:
		r.follow(ctx, failure.Details[apierror.ActiveBooking])
	}
}

func (r ride) follow(ctx context.Context, id string) {
	call := history.Call{City: r.city, Rider: r.order.GetRiderId(), BookingID: id}
	for began := time.Now(); wake.Sleep(ctx, pollEvery) == nil; {
		call.Op = history.Get
		res, failure := r.call(ctx, call, func(ctx context.Context, api *client.Client) (answer, error) {
			return api.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: id})
		})
		// A copy may show the ride unchanged for as long as a cut lasts.
		if failure != nil || r.staysPut && res.(*onecabv1.GetBookingResponse).GetStale() {
			return
		}
		b := history.BookingOf(res.GetBooking())
		if call.City = b.City; b.State != history.Matching && !b.State.IsCab() {
			return
		}
		if time.Since(began) > cmp.Or(r.cancelAfter, r.patience) && (r.cancelAfter > 0 || b.State == history.Matching) {
			call.Op, r.cancelAfter = history.Cancel, 0
			_, _ = r.call(ctx, call, func(ctx context.Context, api *client.Client) (answer, error) {
				return api.CancelBooking(ctx, &onecabv1.CancelBookingRequest{BookingId: id})
			})
		}
	}
}
