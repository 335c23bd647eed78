package booking_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func mumbai(t *testing.T, env ...string) (*tc.Cluster, tc.Caller) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient(env...)})
	return c, c.In(tc.India)
}

// settle returns once the matcher has looked at every booking made so far: it
// goes oldest first, and this makes and serves a newer one at the city's far end.
func settle(in tc.Caller) {
	name := fmt.Sprint("probe ", time.Now().UnixNano())
	req := tc.Request("bom", name, "key")
	req.Pickup = tc.Place("bom", 15_000)
	id := in.Send(req).GetId()
	in.Driver("bom", name, 15_000).Take(id)
}

func TestAWholeRideThroughAnotherRegion(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Env: tc.Patient()})
	ctx, europe := tc.Context(t), c.In(tc.Europe)
	req := tc.Request("nyc", "rider", "key")
	req.EstimatedFare = usd(1250)
	id := europe.Send(req).GetId()
	watch, err := europe.API.WatchBooking(ctx, &onecabv1.WatchBookingRequest{BookingId: id})
	require.NoError(t, err)
	driver := europe.Driver("nyc", "driver", 100)
	offer := driver.AwaitOffer()
	require.EqualValues(t, 1250, offer.GetEstimatedFare().GetAmountMinor())
	driver.Take(id)

	_, err = europe.API.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: id, DriverId: "driver"})
	require.ErrorIs(t, err, client.InvalidTransition)
	require.Equal(t, "BOOKING_STATE_ASSIGNED", detail(err, "state"))
	_, err = europe.API.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: id, DriverId: "somebody else"})
	require.ErrorIs(t, err, client.InvalidTransition)

	// The trip's owner hears of a driver who has crossed into another city.
	driver.City, driver.At = "lon", tc.Place("nyc", 50)
	require.Equal(t, id, driver.Beat().GetBooking().GetId())
	tc.Await(t, func(t *assert.CollectT) {
		driver.Beat()
		res, err := europe.API.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: id})
		require.NoError(t, err)
		require.InDelta(t, driver.At.GetLatitude(), res.GetDriverPosition().GetLocation().GetLatitude(), 1e-6)
	})
	tc.Until(t, watch, func(m *onecabv1.WatchBookingResponse) bool {
		return m.GetDriverPosition().GetLocation().GetLatitude() < driver.At.GetLatitude()+1e-6 && m.GetDriverPosition() != nil
	})

	driver.Begin(id)
	_, err = c.Backend(tc.Europe).CancelBooking(ctx, &onecabv1.CancelBookingRequest{BookingId: id, Reason: booking.ByOperator})
	require.ErrorIs(t, err, client.InvalidTransition, "only an admin ends a ride that has begun")
	_, err = europe.API.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: "driver", FinalFare: &onecabv1.Money{CurrencyCode: "EUR"}})
	require.Equal(t, "finalFare.currencyCode", detail(err, "fields"))
	done := driver.Complete(id, nil)
	require.EqualValues(t, 1250, done.GetFinalFare().GetAmountMinor())

	again, err := driver.TryAccept(offer)
	require.NoError(t, err)
	for _, repeat := range []*onecabv1.Booking{again, driver.Begin(id), driver.Complete(id, usd(1250))} {
		require.Equal(t, done.String(), repeat.String())
	}
	tc.Until(t, watch, func(m *onecabv1.WatchBookingResponse) bool { return m.GetBooking().GetState() == booking.Completed })
}

func TestTheNearestDriverGoesToTheOldestBooking(t *testing.T) {
	_, in := mumbai(t)
	far, near, outOfReach := in.Driver("bom", "far", 4000), in.Driver("bom", "near", 40), in.Driver("bom", "out of reach", 5600)
	_, err := in.API.Heartbeat(tc.Context(t), &onecabv1.HeartbeatRequest{DriverId: "van", CityId: "bom", Location: tc.Place("bom", 0), VehicleType: "XL"})
	require.NoError(t, err)
	offline := in.Driver("bom", "offline", 0)
	_, err = in.API.GoOffline(tc.Context(t), &onecabv1.GoOfflineRequest{DriverId: offline.ID, CityId: "bom"})
	require.NoError(t, err)

	var ids []string
	for i := range 20 {
		ids = append(ids, in.Book("bom", fmt.Sprint("rider ", i), "key").GetId())
	}
	near.Take(ids[0])
	far.Take(ids[1])
	for _, id := range ids[2:6] {
		near.Begin(near.Beat().GetBooking().GetId())
		near.Complete(near.Beat().GetBooking().GetId(), nil)
		near.Take(id)
	}
	require.Nil(t, outOfReach.Beat().GetOffer())

	van := tc.Request("bom", "family", "key")
	van.VehicleType = "xl"
	tc.Driver{Caller: in, ID: "van", City: "bom"}.Take(in.Send(van).GetId())
}

func TestTwoRidersBesideOneDriverGetOneOffer(t *testing.T) {
	c, in := mumbai(t)
	second := tc.Caller{T: t, API: c.AddNode(tc.India).Client}
	driver := second.Driver("bom", "driver", 0)
	var (
		wg  sync.WaitGroup
		ids [2]string
	)
	for i, via := range []tc.Caller{in, second} {
		wg.Go(func() { ids[i] = via.Book("bom", fmt.Sprint("rider ", i), "key").GetId() })
	}
	wg.Wait()
	offer := driver.AwaitOffer()
	driver.Beat()
	settle(in)
	require.EqualValues(t, 3, in.Get(ids[0]).GetRevision()+in.Get(ids[1]).GetRevision(), "two bookings and one offer")
	require.Equal(t, offer.GetId(), driver.Beat().GetOffer().GetId())
}

func TestADriverIsNotOfferedARideThatTheyPassedOn(t *testing.T) {
	_, in := mumbai(t)
	decliner, quitter, leaver := in.Driver("bom", "decliner", 10), in.Driver("bom", "quitter", 200), in.Driver("bom", "leaver", 900)
	id := in.Book("bom", "rider", "key").GetId()
	offer := decliner.AwaitOffer()
	decliner.Decline(offer)
	decliner.Decline(offer)
	_, err := decliner.TryAccept(offer)
	require.ErrorIs(t, err, client.OfferNotCurrent)

	quitter.Take(id)
	for range 2 {
		_, err = in.API.UnassignDriver(tc.Context(t), &onecabv1.UnassignDriverRequest{BookingId: id, DriverId: quitter.ID})
		require.NoError(t, err)
	}
	leaver.AwaitOffer()
	_, err = in.API.GoOffline(tc.Context(t), &onecabv1.GoOfflineRequest{DriverId: leaver.ID, CityId: "bom"})
	require.NoError(t, err)

	settle(in)
	require.Nil(t, decliner.Beat().GetOffer())
	require.Nil(t, quitter.Beat().GetOffer())
	require.Equal(t, onecabv1.ReleaseReason_RELEASE_REASON_GAVE_UP, quitter.Beat().GetReleased().GetReason())
	decliner.Take(in.Book("bom", "the next rider", "key").GetId())
	in.Driver("bom", "willing", 3000).Take(id)
}

func TestACancelRacingAnAcceptFreesTheDriverAtOnce(t *testing.T) {
	_, in := mumbai(t)
	driver := in.Driver("bom", "driver", 0) // no further heartbeat, and a claim that outlasts the test
	for i := range 30 {
		id := in.Book("bom", "rider", fmt.Sprint(i)).GetId()
		offer := driver.AwaitOffer()
		require.Equal(t, id, offer.GetBookingId())
		var (
			wg      sync.WaitGroup
			refused error
		)
		wg.Go(func() { _, refused = driver.TryAccept(offer) })
		wg.Go(func() { in.Cancel(id) })
		wg.Wait()

		b, news := in.Get(id), driver.AwaitNews(func(*onecabv1.WatchDriverResponse) bool { return true })
		require.Equal(t, booking.ByRider, b.GetCancelReason())
		require.Nil(t, news.GetBooking())
		if refused != nil {
			require.ErrorIs(t, refused, client.OfferNotCurrent)
			require.Empty(t, b.GetDriverId())
		} else {
			require.Equal(t, id, news.GetReleased().GetBookingId())
		}
	}
}

func TestAFlushedRedisAssignsNobodyTwice(t *testing.T) {
	c, in := mumbai(t)
	first := in.Driver("bom", "first", 0)
	offered := in.Book("bom", "rider", "key").GetId()
	offer := first.AwaitOffer()
	require.NoError(t, c.Redis(tc.India).FlushAll(t.Context()).Err())
	require.NoError(t, c.Redis(tc.India).ScriptFlush(t.Context()).Err())

	// As if a heartbeat from before the offer had landed late: free, and unclaimed.
	first.Beat()
	second := in.Driver("bom", "second", 500)
	require.NoError(t, c.Redis(tc.India).Do(t.Context(), "GEOADD", "onecab:ap-south-1:{bom}:free:standard", 72.878, 19.076, "first").Err())
	second.Take(in.Book("bom", "another rider", "key").GetId())
	require.Equal(t, offer.GetId(), first.Beat().GetOffer().GetId())
	require.EqualValues(t, 3, first.Take(offered).GetRevision())
}

func TestAMatcherKilledWhileHoldingAClaim(t *testing.T) {
	c, in := mumbai(t, "ONECAB_LIMITS_OFFER=4s", "ONECAB_DISPATCH_CLAIM=4s")
	ctx, redis := tc.Context(t), c.Redis(tc.India)
	orphan := in.Book("bom", "rider", "key").GetId()

	// With the log head locked, the matcher can claim but not commit its offer.
	lock, err := c.SQL(tc.India).Begin(ctx)
	require.NoError(t, err)
	_, err = lock.Exec(ctx, `SELECT FROM cursors WHERE own FOR UPDATE`)
	require.NoError(t, err)
	driver := in.Driver("bom", "driver", 0)
	tc.Await(t, func(t *assert.CollectT) {
		require.Equal(t, orphan, redis.Get(ctx, "onecab:ap-south-1:{bom}:claim:driver").Val())
	})
	c.Node(tc.India).Kill()
	_ = lock.Rollback(ctx) // the node may have evicted it
	c.Node(tc.India).Start()
	require.EqualValues(t, 2, in.Cancel(orphan).GetRevision(), "nobody was notified")

	next := in.Book("bom", "the next rider", "key").GetId()
	tc.Await(t, func(t *assert.CollectT) { require.Equal(t, next, driver.Beat().GetOffer().GetBookingId()) })
}

func TestAStandingOfferSurvivesItsNodeAndIsNotSentAgain(t *testing.T) {
	c, in := mumbai(t)
	driver, other := in.Driver("bom", "driver", 0), in.Driver("bom", "other", 100)
	id := in.Book("bom", "rider", "key").GetId()
	offer := driver.AwaitOffer()
	c.Node(tc.India).Kill()
	c.Node(tc.India).Start()
	settle(in)
	require.Nil(t, other.Beat().GetOffer())
	require.Equal(t, offer.GetId(), driver.Beat().GetOffer().GetId())
	require.EqualValues(t, 3, driver.Take(id).GetRevision())
}

func TestAnUnansweredOfferGoesToTheNextDriverAndThenToNobody(t *testing.T) {
	_, in := mumbai(t, "ONECAB_LIMITS_OFFER=1s", "ONECAB_LIMITS_MATCHING=6s")
	first, second := in.Driver("bom", "first", 0), in.Driver("bom", "second", 300)
	watch, err := in.API.WatchDriver(tc.Context(t), &onecabv1.WatchDriverRequest{DriverId: first.ID, CityId: "bom"})
	require.NoError(t, err)
	tc.Until(t, watch, func(*onecabv1.WatchDriverResponse) bool { return true })
	id := in.Book("bom", "rider", "key").GetId()
	lapsed := tc.Until(t, watch, func(m *onecabv1.WatchDriverResponse) bool { return m.GetOffer() != nil }).GetOffer()
	require.Equal(t, id, second.AwaitOffer().GetBookingId())
	_, err = first.TryAccept(lapsed)
	require.ErrorIs(t, err, client.OfferNotCurrent)

	b := in.AwaitState(id, booking.Cancelled)
	require.Equal(t, booking.NoDriver, b.GetCancelReason())
	require.EqualValues(t, 6, b.GetRevision(), "booked, two offers made and lapsed, cancelled")
}

func TestSilentDriversLoseTheirRides(t *testing.T) {
	_, in := mumbai(t, "ONECAB_LIMITS_PICKUP_SILENCE=3s", "ONECAB_LIMITS_TRIP_SILENCE=3s", "ONECAB_DISPATCH_HEARTBEAT_TIMEOUT=2s")
	take := func(name string) (tc.Driver, string) {
		id := in.Book("bom", name+"'s rider", "key").GetId()
		d := in.Driver("bom", name, 0)
		d.Take(id)
		return d, id
	}
	talkative, kept := take("talkative")
	onTheWay, lost := take("on the way")
	onTrip, begun := take("on the trip")
	onTrip.Begin(begun)
	in.Driver("bom", "idle and silent", 0)

	tc.Await(t, func(t *assert.CollectT) {
		talkative.Beat()
		require.Equal(t, booking.UnderReview, in.Get(begun).GetState())
		require.Equal(t, booking.Matching, in.Get(lost).GetState())
	})
	require.Equal(t, booking.Assigned, in.Get(kept).GetState())
	in.Cancel(in.Book("bom", "on the trip's rider", "a review does not block its rider").GetId())
	require.Equal(t, booking.UnderReview, onTrip.Beat().GetBooking().GetState(), "a review keeps its driver from offers")
	settle(in)
	require.EqualValues(t, 4, in.Cancel(lost).GetRevision()-1, "no offer went to the silent drivers")
	require.Equal(t, onecabv1.ReleaseReason_RELEASE_REASON_SILENT, onTheWay.Beat().GetReleased().GetReason())
	require.Equal(t, booking.Completed, onTrip.Complete(begun, nil).GetState())
}

func TestHeartbeatsInABatchFailAloneAndKeepTheLatestPosition(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Env: tc.Patient()})
	ctx, india := tc.Context(t), c.In(tc.India)
	id := india.Book("lon", "rider", "key").GetId()
	india.Driver("lon", "driver", 0).Take(id)

	now := time.Now()
	beat := func(driver, city string, at *onecabv1.Point, recorded time.Time) *onecabv1.HeartbeatRequest {
		return &onecabv1.HeartbeatRequest{DriverId: driver, CityId: city, Location: at, RecordTime: timestamppb.New(recorded)}
	}
	req := &onecabv1.BatchHeartbeatRequest{Heartbeats: []*onecabv1.HeartbeatRequest{
		beat("polar", "bom", client.Point(89, 0), now),
		beat("driver", "lon", tc.Place("lon", 700), now),
		beat("driver", "lon", tc.Place("lon", 100), now.Add(-time.Minute)),
		beat("lost", "atlantis", tc.Place("nyc", 0), now),
		beat("on the edge", "bom", client.Point(1e-300, 180), now),
	}}
	for i := range 995 {
		req.Heartbeats = append(req.Heartbeats, beat(fmt.Sprint(i), "nyc", tc.Place("nyc", float64(i)), now))
	}
	res, err := india.API.BatchHeartbeat(ctx, req)
	require.NoError(t, err)
	for i, result := range res.GetResults() {
		require.Equal(t, req.GetHeartbeats()[i].GetDriverId(), result.GetDriverId())
		require.Equal(t, i == 0 || i == 3, result.GetError() != nil, "%v", result)
	}
	require.Contains(t, res.GetResults()[0].GetError().GetMessage(), "location.latitude")
	require.Equal(t, id, res.GetResults()[1].GetBooking().GetId())
	read, err := india.API.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: id})
	require.NoError(t, err)
	require.InDelta(t, tc.Place("lon", 700).GetLatitude(), read.GetDriverPosition().GetLocation().GetLatitude(), 1e-6)

	req.Heartbeats = append(req.Heartbeats, req.GetHeartbeats()[1])
	_, err = india.API.BatchHeartbeat(ctx, req)
	require.Equal(t, "heartbeats", detail(err, "fields"))
}

func TestADamagedRowHoldsUpNoOtherBooking(t *testing.T) {
	c, in := mumbai(t)
	damaged := in.Book("bom", "unlucky", "key").GetId()
	_, err := c.SQL(tc.India).Exec(t.Context(), `UPDATE bookings SET version = 'rubbish', due_at = now()`)
	require.NoError(t, err)
	in.Driver("bom", "driver", 0).Take(in.Book("bom", "rider", "key").GetId())
	require.Contains(t, c.Run("status").Stdout, "DAMAGED_BOOKING, "+damaged)
}
