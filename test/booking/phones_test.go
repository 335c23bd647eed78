package booking_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// phone plays one driver in a vehicle type of its own, so that tests can share a cluster.
type phone struct {
	tc.Driver
}

func newPhone(t *testing.T, c *tc.Cluster, name string) phone {
	t.Parallel()
	return phone{tc.Driver{Caller: tc.Caller{T: t, API: c.At(tc.India)}, ID: name, City: "bom"}}
}

func (p phone) fix(city string, metresNorth float64) *onecabv1.HeartbeatRequest {
	return &onecabv1.HeartbeatRequest{DriverId: p.ID, CityId: city, Location: tc.Place(city, metresNorth), VehicleType: p.ID}
}

func taken(at time.Time, req *onecabv1.HeartbeatRequest) *onecabv1.HeartbeatRequest {
	req.RecordTime = timestamppb.New(at)
	return req
}

func (p phone) send(req *onecabv1.HeartbeatRequest) *onecabv1.HeartbeatResponse {
	res, err := p.API.Heartbeat(tc.Context(p.T), req)
	require.NoError(p.T, err)
	return res
}

func (p phone) goOffline(city string) {
	_, err := p.API.GoOffline(tc.Context(p.T), &onecabv1.GoOfflineRequest{DriverId: p.ID, CityId: city})
	require.NoError(p.T, err)
}

func (p phone) request(city string) *onecabv1.BookRideRequest {
	req := tc.Request(city, p.ID+"'s rider in "+city, "key")
	req.VehicleType = p.ID
	return req
}

func (p phone) book(city string) string { return p.Send(p.request(city)).GetId() }

// spare puts a second driver of the phone's type online, further from the centre.
func (p phone) spare(city string) tc.Driver {
	req := p.fix(city, 2000)
	req.DriverId += "'s spare"
	p.send(req)
	return tc.Driver{Caller: p.Caller, ID: req.GetDriverId(), City: city}
}

// requireNoOffer requires that a Mumbai ride's first offer goes to a driver who is further away.
func (p phone) requireNoOffer() {
	spare := p.spare("bom")
	booked := p.Send(p.request("bom"))
	require.Equal(p.T, booked.GetRevision()+2, spare.Take(booked.GetId()).GetRevision(), "one offer and its accept")
}

func (p phone) position(id string) *onecabv1.DriverPosition {
	res, err := p.API.GetBooking(tc.Context(p.T), &onecabv1.GetBookingRequest{BookingId: id})
	require.NoError(p.T, err)
	return res.GetDriverPosition()
}

func TestWhatPhonesSend(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	require.Zero(t, c.Run("city", "move", "lon", "--to", tc.India, "--yes").Status)

	t.Run("a driver who has moved on", func(t *testing.T) {
		p := newPhone(t, c, "mover")
		p.send(p.fix("bom", 0))
		p.send(p.fix("lon", 0))
		p.send(taken(time.Now().Add(-2*time.Second), p.fix("bom", 0)))
		p.requireNoOffer()
		p.Take(p.book("lon")) // on a stream that names the old city
	})
	t.Run("going offline in another city, and a late heartbeat", func(t *testing.T) {
		p := newPhone(t, c, "leaver")
		late := taken(time.Now().Add(-time.Second), p.fix("bom", 0))
		p.send(late)
		p.goOffline("lon")
		p.send(late)
		p.requireNoOffer()
	})
	t.Run("an offer that its driver drives away from", func(t *testing.T) {
		p := newPhone(t, c, "away")
		p.send(p.fix("bom", 0))
		spare, left, next := p.spare("bom"), p.book("bom"), p.book("lon")
		p.AwaitOffer()
		require.Nil(t, p.send(p.fix("lon", 0)).GetOffer())
		spare.Take(left)
		p.City = "lon"
		p.Take(next)
	})
	t.Run("a batch with one driver in several cities", func(t *testing.T) {
		p, now := newPhone(t, c, "batch"), time.Now()
		for _, beats := range [][]*onecabv1.HeartbeatRequest{
			{taken(now, p.fix("lon", 0)), taken(now.Add(-time.Second), p.fix("bom", 0))},
			{p.fix("bom", 0), p.fix("lon", 0), p.fix("bom", 0), p.fix("lon", 0)},
		} {
			_, err := p.API.BatchHeartbeat(tc.Context(t), &onecabv1.BatchHeartbeatRequest{Heartbeats: beats})
			require.NoError(t, err)
		}
		p.requireNoOffer()
		p.Take(p.book("lon"))
	})
	t.Run("an old fix", func(t *testing.T) {
		p := newPhone(t, c, "old")
		p.send(taken(time.Now().Add(-time.Hour), p.fix("bom", 0)))
		p.requireNoOffer()
	})
	t.Run("a clock that is set back", func(t *testing.T) {
		p := newPhone(t, c, "set-back")
		p.send(p.fix("bom", 17_000))
		id := p.book("bom")
		tc.Await(t, func(t *assert.CollectT) {
			require.Equal(t, id, p.send(taken(time.Now().Add(-time.Hour), p.fix("bom", 0))).GetOffer().GetBookingId())
		})
	})
	t.Run("no fix", func(t *testing.T) {
		p := newPhone(t, c, "tunnel")
		sendNoFix := func() {
			for _, at := range []*onecabv1.Point{nil, {}, client.Point(-180, -180), client.Point(math.NaN(), math.NaN()), client.Point(0, 0)} {
				p.send(&onecabv1.HeartbeatRequest{DriverId: p.ID, CityId: "bom", VehicleType: p.ID, Location: at, Heading: -1})
			}
		}
		p.send(p.fix("bom", 100))
		sendNoFix()
		id := p.Take(p.book("bom")).GetId()
		for _, heading := range [][2]float64{{360, 0}, {90, 90}, {-1, 90}, {math.NaN(), 90}} {
			req := p.fix("bom", 50)
			req.Heading = heading[0]
			p.send(req)
			sendNoFix()
			require.InDelta(t, req.GetLocation().GetLatitude(), p.position(id).GetLocation().GetLatitude(), 1e-6)
			require.Equal(t, heading[1], p.position(id).GetHeading())
		}
	})
	t.Run("a release that Redis missed", func(t *testing.T) {
		p := newPhone(t, c, "claimed")
		require.NoError(t, c.Redis(tc.India).Set(t.Context(), "onecab:ap-south-1:{bom}:claim:"+p.ID, "a cancelled booking", time.Hour).Err())
		p.send(p.fix("bom", 0))
		p.Take(p.book("bom"))
	})
	t.Run("a card ride", func(t *testing.T) {
		p := newPhone(t, c, "card")
		req := p.request("bom")
		req.EstimatedFare, req.Card = usd(1000), &onecabv1.Card{PaymentMethod: sandbox.CardVisa}
		p.send(p.fix("bom", 0))
		p.Take(p.Send(req).GetId())
		batch, err := p.API.BatchHeartbeat(tc.Context(t), &onecabv1.BatchHeartbeatRequest{Heartbeats: []*onecabv1.HeartbeatRequest{p.fix("bom", 0)}})
		require.NoError(t, err)
		streamed := p.AwaitNews(func(*onecabv1.WatchDriverResponse) bool { return true })
		for _, b := range []*onecabv1.Booking{p.send(p.fix("bom", 0)).GetBooking(), batch.GetResults()[0].GetBooking(), streamed.GetBooking()} {
			require.Equal(t, booking.Assigned, b.GetState())
			require.Nil(t, b.GetCard())
			require.Empty(t, b.GetIdempotencyKey())
		}
	})
}

func TestADriverAcrossRegions(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	in := tc.Caller{T: t, API: c.At(tc.India)}
	move := func(to string) { require.Zero(t, c.Run("city", "move", "bom", "--to", to, "--yes").Status) }

	// The city is away while its driver goes offline, and the news of that is lost.
	p := phone{tc.Driver{Caller: in, ID: "handed-over", City: "bom"}}
	p.send(p.fix("bom", 0))
	move(tc.Europe)
	c.Isolate(tc.India)
	phone{tc.Driver{Caller: c.In(tc.Europe), ID: p.ID}}.goOffline("bom")
	c.Rejoin(tc.India)
	move(tc.India)
	p.requireNoOffer()

	// Mumbai does not hear that its driver is now in London.
	p = phone{tc.Driver{Caller: c.In(tc.Europe), ID: "flier", City: "lon"}}
	p.send(p.fix("bom", 0))
	c.Isolate(tc.India)
	p.send(p.fix("lon", 0))
	c.Rejoin(tc.India)
	id := p.book("bom")
	tc.Driver{Caller: in, ID: p.ID, City: "bom"}.AwaitOffer()
	c.AwaitAgreement()
	require.Nil(t, p.AwaitNews(func(*onecabv1.WatchDriverResponse) bool { return true }).GetOffer())
	require.Nil(t, p.send(p.fix("lon", 0)).GetOffer())
	require.Equal(t, booking.Matching, in.Get(id).GetState())
}

func TestASilentDriverReturns(t *testing.T) {
	c, in := mumbai(t, "ONECAB_LIMITS_TRIP_SILENCE=2s")
	begin := func(name string) (tc.Driver, string) {
		d, id := in.Driver("bom", name, 0), in.Book("bom", name+"'s rider", "key").GetId()
		d.Take(id)
		d.Begin(id)
		return d, id
	}
	awaited, resumed := begin("awaited")
	replaced, reviewed := begin("replaced")
	in.AwaitState(resumed, booking.UnderReview)
	in.AwaitState(reviewed, booking.UnderReview)
	in.Book("bom", "replaced's rider", "another cab")

	awaited.At = nil // any sign of life will do
	require.Equal(t, booking.InTrip, awaited.Beat().GetBooking().GetState())
	awaited.Complete(resumed, nil)

	// With the log head locked, a heartbeat that tried to write could not answer.
	lock, err := c.SQL(tc.India).Begin(t.Context())
	require.NoError(t, err)
	defer func() { _ = lock.Rollback(t.Context()) }()
	_, err = lock.Exec(t.Context(), `SELECT FROM cursors WHERE own FOR UPDATE`)
	require.NoError(t, err)
	for range 3 {
		require.Equal(t, booking.UnderReview, replaced.Beat().GetBooking().GetState())
	}
	require.NoError(t, lock.Commit(t.Context()), "a writer that waited would have evicted the lock's holder")
}
