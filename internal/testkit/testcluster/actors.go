package testcluster

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

var centres = map[string][2]float64{"bom": {19.076, 72.878}, "lon": {51.507, -0.128}, "nyc": {40.758, -73.985}}

// Place returns the point some metres north of a city's centre.
func Place(city string, metresNorth float64) *onecabv1.Point {
	return client.Point(centres[city][0]+metresNorth/111_200, centres[city][1])
}

// Request asks for a ride from a city's centre.
func Request(city, rider, key string) *onecabv1.BookRideRequest {
	return &onecabv1.BookRideRequest{RiderId: rider, IdempotencyKey: key, Pickup: Place(city, 0), Dropoff: Place(city, 2000)}
}

// Caller plays riders and drivers through one client. A call that fails, fails the test.
type Caller struct {
	T   testing.TB
	API *client.Client
}

// In returns a caller whose calls all go to one region's first node.
func (c *Cluster) In(region string) Caller { return Caller{c.t, c.At(region)} }

func must[R any](t testing.TB, res R, err error) R {
	t.Helper()
	require.NoError(t, err)
	return res
}

// Send books a ride.
func (c Caller) Send(req *onecabv1.BookRideRequest) *onecabv1.Booking {
	c.T.Helper()
	res, err := c.API.BookRide(Context(c.T), req)
	return must(c.T, res, err).GetBooking()
}

// Book books a ride from a city's centre.
func (c Caller) Book(city, rider, key string) *onecabv1.Booking {
	c.T.Helper()
	return c.Send(Request(city, rider, key))
}

// Get reads a booking.
func (c Caller) Get(id string) *onecabv1.Booking {
	c.T.Helper()
	res, err := c.API.GetBooking(Context(c.T), &onecabv1.GetBookingRequest{BookingId: id})
	return must(c.T, res, err).GetBooking()
}

// Cancel cancels a booking as its rider.
func (c Caller) Cancel(id string) *onecabv1.Booking {
	c.T.Helper()
	res, err := c.API.CancelBooking(Context(c.T), &onecabv1.CancelBookingRequest{BookingId: id})
	return must(c.T, res, err).GetBooking()
}

// Await watches a booking until it satisfies ok.
func (c Caller) Await(id string, ok func(*onecabv1.Booking) bool) *onecabv1.Booking {
	c.T.Helper()
	ctx, cancel := context.WithCancel(Context(c.T))
	defer cancel()
	stream, err := c.API.WatchBooking(ctx, &onecabv1.WatchBookingRequest{BookingId: id})
	return Until(c.T, must(c.T, stream, err), func(m *onecabv1.WatchBookingResponse) bool { return ok(m.GetBooking()) }).GetBooking()
}

// AwaitState watches a booking until it is in a state.
func (c Caller) AwaitState(id string, state booking.State) *onecabv1.Booking {
	c.T.Helper()
	return c.Await(id, func(b *onecabv1.Booking) bool { return b.GetState() == state })
}

// Until receives from a stream until a message satisfies ok.
func Until[M any](t testing.TB, stream interface{ Recv() (*M, error) }, ok func(*M) bool) *M {
	t.Helper()
	for last := new(M); ; {
		m, err := stream.Recv()
		require.NoError(t, err, "the last message was: %v", last)
		if last = m; ok(m) {
			return m
		}
	}
}

// Driver is a driver who calls through a Caller.
type Driver struct {
	Caller
	ID, City string
	At       *onecabv1.Point
}

// Driver puts a driver online, some metres north of a city's centre.
func (c Caller) Driver(city, id string, metresNorth float64) Driver {
	c.T.Helper()
	d := Driver{c, id, city, Place(city, metresNorth)}
	d.Beat()
	return d
}

// Beat sends one heartbeat.
func (d Driver) Beat() *onecabv1.HeartbeatResponse {
	d.T.Helper()
	res, err := d.API.Heartbeat(Context(d.T), &onecabv1.HeartbeatRequest{DriverId: d.ID, CityId: d.City, Location: d.At})
	return must(d.T, res, err)
}

// AwaitNews watches the driver's stream until a message satisfies ok.
func (d Driver) AwaitNews(ok func(*onecabv1.WatchDriverResponse) bool) *onecabv1.WatchDriverResponse {
	d.T.Helper()
	ctx, cancel := context.WithCancel(Context(d.T))
	defer cancel()
	stream, err := d.API.WatchDriver(ctx, &onecabv1.WatchDriverRequest{DriverId: d.ID, CityId: d.City})
	return Until(d.T, must(d.T, stream, err), ok)
}

// AwaitOffer returns the driver's offer, once there is one.
func (d Driver) AwaitOffer() *onecabv1.Offer {
	d.T.Helper()
	return d.AwaitNews(func(m *onecabv1.WatchDriverResponse) bool { return m.GetOffer() != nil }).GetOffer()
}

// TryAccept answers an offer, and returns how that went.
func (d Driver) TryAccept(offer *onecabv1.Offer) (*onecabv1.Booking, error) {
	res, err := d.API.AcceptOffer(Context(d.T), &onecabv1.AcceptOfferRequest{BookingId: offer.GetBookingId(), DriverId: d.ID, OfferId: offer.GetId()})
	return res.GetBooking(), err
}

// Decline turns an offer down.
func (d Driver) Decline(offer *onecabv1.Offer) {
	d.T.Helper()
	_, err := d.API.DeclineOffer(Context(d.T), &onecabv1.DeclineOfferRequest{BookingId: offer.GetBookingId(), DriverId: d.ID, OfferId: offer.GetId()})
	require.NoError(d.T, err)
}

// Take waits for the offer of a booking, and accepts it.
func (d Driver) Take(id string) *onecabv1.Booking {
	d.T.Helper()
	offer := d.AwaitOffer()
	require.Equal(d.T, id, offer.GetBookingId())
	b, err := d.TryAccept(offer)
	return must(d.T, b, err)
}

// Begin arrives and starts the trip.
func (d Driver) Begin(id string) *onecabv1.Booking {
	d.T.Helper()
	_, err := d.API.Arrive(Context(d.T), &onecabv1.ArriveRequest{BookingId: id, DriverId: d.ID})
	require.NoError(d.T, err)
	res, err := d.API.StartTrip(Context(d.T), &onecabv1.StartTripRequest{BookingId: id, DriverId: d.ID})
	return must(d.T, res, err).GetBooking()
}

// Complete ends the trip, at a fare or, if that is nil, at the estimate.
func (d Driver) Complete(id string, fare *onecabv1.Money) *onecabv1.Booking {
	d.T.Helper()
	res, err := d.API.CompleteTrip(Context(d.T), &onecabv1.CompleteTripRequest{BookingId: id, DriverId: d.ID, FinalFare: fare})
	return must(d.T, res, err).GetBooking()
}
