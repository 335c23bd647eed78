package upgrade_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const fare, fee = 1200, 300

func dollars(cents int64) *onecabv1.Money {
	return &onecabv1.Money{CurrencyCode: "USD", AmountMinor: cents}
}

// ride is a ride by card. Its vehicle type is its own, so only its drivers are offered it.
type ride struct {
	city, id string
	request  *onecabv1.BookRideRequest
	// There are two, since a node that stops may leave one of them claimed.
	drivers []string

	state           booking.State
	driver, offerID string
}

func newRide(city, name string) *ride {
	name = city + " " + name
	request := tc.Request(city, name, name)
	request.VehicleType = fmt.Sprint(crc32.ChecksumIEEE([]byte(name)))
	request.EstimatedFare, request.Card = dollars(fare), &onecabv1.Card{Customer: "cus_1", PaymentMethod: sandbox.CardVisa}
	request.Metadata = map[string]string{"seat": "child"}
	return &ride{city: city, id: booking.NewID(city, name, name).String(), request: request, drivers: []string{name + " cab", name + " spare cab"}}
}

// by gives the ride to another ride's rider.
func (r *ride) by(rider string) *ride {
	r.request.RiderId, r.id = rider, booking.NewID(r.city, rider, r.request.GetIdempotencyKey()).String()
	return r
}

// advance takes the ride's next steps until it is in a state. Matching only books it.
func (r *ride) advance(ctx context.Context, api *client.Client, to booking.State) (err error) {
	for err == nil && r.state != to {
		var res interface{ GetBooking() *onecabv1.Booking }
		switch r.state {
		case booking.Matching:
			if err = r.awaitOffer(ctx, api); err != nil {
				return err
			}
			res, err = api.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{BookingId: r.id, DriverId: r.driver, OfferId: r.offerID})
		case booking.Assigned:
			res, err = api.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: r.id, DriverId: r.driver})
		case booking.Arrived:
			res, err = api.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: r.id, DriverId: r.driver})
		case booking.InTrip, booking.UnderReview:
			res, err = api.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: r.id, DriverId: r.driver})
		case booking.Completed, booking.Cancelled:
			return fmt.Errorf("it is %v", r.state)
		default:
			res, err = api.BookRide(ctx, r.request)
		}
		r.state = res.GetBooking().GetState()
	}
	return err
}

// awaitOffer sends the drivers' heartbeats until one of them has the offer.
func (r *ride) awaitOffer(ctx context.Context, api *client.Client) error {
	for i := 0; r.offerID == ""; i++ {
		r.driver = r.drivers[i%len(r.drivers)]
		res, err := api.Heartbeat(ctx, &onecabv1.HeartbeatRequest{
			DriverId: r.driver, CityId: r.city, Location: tc.Place(r.city, 100), VehicleType: r.request.GetVehicleType(),
		})
		if r.offerID = res.GetOffer().GetId(); r.offerID == "" {
			if err := cmp.Or(err, wake.Sleep(ctx, 25*time.Millisecond)); err != nil {
				return fmt.Errorf("await an offer: %w", err)
			}
		}
	}
	return nil
}

func (c *deployment) drive(api *client.Client, r *ride, to booking.State) {
	c.t.Helper()
	require.NoError(c.t, r.advance(tc.Context(c.t), api, to), r.request.GetIdempotencyKey())
}

// park drives a ride to a state, in which it is to sit out the upgrade.
func (c *deployment) park(api *client.Client, r *ride, state booking.State) *ride {
	c.t.Helper()
	c.drive(api, r, state)
	c.parked = append(c.parked, r)
	return r
}

// parkRidesInEveryState covers every state of a payment too. Only a split leaves a ride under review.
func (c *deployment) parkRidesInEveryState() {
	var unheld []string
	for _, city := range cities {
		unheld = append(unheld, newRide(city, "awaits its hold").id)
	}
	c.Sandbox.SetFaults(func(call sandbox.Call) sandbox.Fault {
		return sandbox.Fault{Unavailable: slices.Contains(unheld, call.BookingID)}
	})
	for _, city := range cities {
		park := func(name string, state booking.State) *ride { return c.park(c.backend, newRide(city, name), state) }
		cancel := func(r *ride, reason booking.CancelReason, fee *onecabv1.Money) {
			_, err := c.backend.CancelBooking(tc.Context(c.t), &onecabv1.CancelBookingRequest{BookingId: r.id, Reason: reason, Fee: fee, Note: "sorry"})
			require.NoError(c.t, err)
		}
		park("awaits its hold", booking.Matching)
		for _, state := range []booking.State{booking.Matching, booking.Assigned, booking.Arrived, booking.InTrip, booking.Completed} {
			park(state.String(), state)
		}
		require.NoError(c.t, park("offered", booking.Matching).awaitOffer(tc.Context(c.t), c.backend))
		cancel(park("cancelled", booking.Assigned), booking.ByRider, nil)
		cancel(park("no show", booking.Arrived), booking.NoShow, dollars(fee))

		declined, cash := newRide(city, "declined"), newRide(city, "cash")
		declined.request.Card.PaymentMethod, cash.request.Card = sandbox.CardDeclined, nil
		c.park(c.backend, declined, booking.Matching)
		c.park(c.backend, cash, booking.InTrip)
	}
}

// requireKeysReplay repeats every BookRide, and then changes one.
func (c *deployment) requireKeysReplay() {
	for _, r := range slices.Concat(c.parked, c.finished) {
		res, err := c.backend.BookRide(tc.Context(c.t), r.request)
		require.NoError(c.t, err)
		require.True(c.t, res.GetReplayed())
		require.Equal(c.t, r.id, res.GetBooking().GetId())
	}
	changed := newRide("lon", "cash") // with a card this time
	_, err := c.backend.BookRide(tc.Context(c.t), changed.request)
	require.ErrorIs(c.t, err, client.IdempotencyKeyReused)
}

// finishParkedRides completes those that are open. A standing offer is accepted by the ID that the release gave it.
func (c *deployment) finishParkedRides() {
	c.Sandbox.SetFaults(nil)
	var waiting []*ride
	for _, r := range c.parked {
		was := r.state
		switch r.state = c.In(europe).Get(r.id).GetState(); r.state {
		case booking.Cancelled:
		case booking.Matching:
			if was != booking.Matching { // a verdict took its driver
				r.offerID = ""
			}
			waiting = append(waiting, r)
		default:
			c.drive(c.backend, r, booking.Completed)
		}
	}
	for _, r := range waiting {
		c.drive(c.backend, r, booking.Completed)
	}
}

// requireEachRidePaidOnce compares the bookings, which have all ended, with the provider's ledger.
func (c *deployment) requireEachRidePaidOnce() {
	want := map[string][]string{}
	for _, r := range slices.Concat(c.parked, c.finished) {
		switch b := c.In(europe).Get(r.id); {
		case b.GetCard() == nil:
		case b.GetState() == booking.Completed:
			want[r.id] = []string{fmt.Sprint(sandbox.Captured, fare)}
		case b.GetCancelReason() == booking.NoShow:
			want[r.id] = []string{fmt.Sprint(sandbox.Captured, fee)}
		case b.GetCancelReason() == booking.CardDeclined:
			want[r.id] = []string{fmt.Sprint(sandbox.Declined, 0)}
		default:
			require.Equal(c.t, booking.Cancelled, b.GetState())
			want[r.id] = []string{fmt.Sprint(sandbox.Voided, 0)}
		}
	}
	tc.Await(c.t, func(t *assert.CollectT) {
		got := map[string][]string{}
		for _, intent := range c.Sandbox.Intents() {
			got[intent.BookingID] = append(got[intent.BookingID], fmt.Sprint(intent.Status, intent.AmountReceived))
		}
		require.Equal(t, want, got)
	})
}

// traffic takes one ride after another in each of some cities. Its client repeats
// calls as any backend's does, and none may fail in the end.
type traffic struct {
	c         *deployment
	running   sync.WaitGroup
	stopping  atomic.Bool
	mu        sync.Mutex
	completed map[string][]*ride
}

func (c *deployment) startTraffic(cities ...string) *traffic {
	tr := &traffic{c: c, completed: map[string][]*ride{}}
	c.t.Cleanup(tr.running.Wait)
	for _, city := range cities {
		tr.add(city)
	}
	return tr
}

func (tr *traffic) add(city string) {
	t := tr.c.t
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.completed[city] = nil
	tr.running.Go(func() {
		for i := 0; !tr.stopping.Load(); i++ {
			r := newRide(city, fmt.Sprint("traffic ", i)).by(city + " regular")
			if err := r.advance(t.Context(), tr.c.backend, booking.Completed); err != nil {
				assert.Error(t, t.Context().Err(), "ride %d in %s failed: %v", i, city, err)
				return
			}
			tr.mu.Lock()
			tr.completed[city] = append(tr.completed[city], r)
			tr.mu.Unlock()
		}
	})
}

func (tr *traffic) counts() map[string]int {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	counts := map[string]int{}
	for city, rides := range tr.completed {
		counts[city] = len(rides)
	}
	return counts
}

// awaitRides returns once each city has finished the ride under way, and a whole one more.
func (tr *traffic) awaitRides() {
	tr.c.t.Helper()
	before := tr.counts()
	tc.Await(tr.c.t, func(t *assert.CollectT) {
		for city, count := range tr.counts() {
			require.GreaterOrEqual(t, count, before[city]+2, "rides in %s", city)
		}
	})
}

// stop lets the rides under way finish, and requires that none was lost.
func (tr *traffic) stop() {
	tr.stopping.Store(true)
	tr.running.Wait()
	for _, rides := range tr.completed {
		for _, r := range rides {
			require.Equal(tr.c.t, booking.Completed, tr.c.In(europe).Get(r.id).GetState())
		}
		tr.c.finished = append(tr.c.finished, rides...)
	}
}
