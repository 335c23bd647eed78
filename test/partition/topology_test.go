package partition_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/mesh/replication"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// strip is a city that reaches from one distance north of Mumbai's centre to another.
func strip(id, region string, from, to float64) topology.City {
	const outline = `{"type": "Polygon", "coordinates": [[[72.8, %[1]f], [73, %[1]f], [73, %[2]f], [72.8, %[2]f], [72.8, %[1]f]]]}`
	return topology.City{ID: id, Name: id, Region: region, GeoJSON: fmt.Appendf(nil, outline, tc.Place("bom", from).GetLatitude(), tc.Place("bom", to).GetLatitude())}
}

func pickupAt(rider string, metresNorth float64) *onecabv1.BookRideRequest {
	req := tc.Request("bom", rider, "key")
	req.Pickup, req.VehicleType = tc.Place("bom", metresNorth), "van"
	return req
}

func mayExist(t *testing.T, in tc.Caller, id string) string {
	t.Helper()
	_, err := in.API.GetBooking(tc.Context(t), &onecabv1.GetBookingRequest{BookingId: id})
	reason, details := apierror.Read(err)
	require.Equal(t, apierror.BookingNotFound, reason)
	return details["mayExist"]
}

// The steps share a cluster, and each builds on the one before.
func TestBookingsOutliveTheirTopology(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient("ONECAB_LIMITS_MATCHING=10m")})
	india, europe := c.In(tc.India), c.In(tc.Europe)
	step := func(name string, run func(*testing.T)) {
		defer func() { india.T, europe.T = t, t }()
		if !t.Run(name, func(t *testing.T) {
			india.T, europe.T = t, t
			run(t)
		}) {
			t.FailNow()
		}
	}

	requests := []*onecabv1.BookRideRequest{pickupAt("same owner", 1000), pickupAt("other owner", 2000), pickupAt("outside", 3000)}
	var originals []string
	for _, req := range requests {
		originals = append(originals, india.Send(req).GetId())
	}
	trip, driver := india.Book("bom", "rider", "key").GetId(), india.Driver("bom", "driver", 0)
	driver.Take(trip)
	driver.Begin(trip)

	// Mumbai gives way to two smaller cities, at first in India's topology alone.
	withoutMumbai := func(own *topology.Topology) {
		own.Cities = []topology.City{*own.City("lon"), strip("near", tc.India, 500, 1500), strip("far", tc.Europe, 1600, 2500)}
	}
	c.Reconfigure(tc.India, withoutMumbai)
	c.AwaitConnected()

	retriesReplay := func(t *testing.T) {
		for _, in := range []tc.Caller{india, europe} {
			for i, req := range requests {
				res, err := in.API.BookRide(tc.Context(t), req)
				require.NoError(t, err, req.GetRiderId())
				assert.Equal(t, originals[i], res.GetBooking().GetId())
				assert.True(t, res.GetReplayed() && !res.GetStale())
			}
		}
	}
	step("retries replay while the regions disagree", retriesReplay)

	step("a node that lacks a new city serves its bookings", func(t *testing.T) {
		id := india.Send(pickupAt("newcomer", 1000)).GetId()
		assert.Equal(t, "near", europe.Get(id).GetCityId())
		assert.Equal(t, booking.Cancelled, europe.Cancel(id).GetState())
		assert.Equal(t, "false", mayExist(t, europe, booking.NewID("atlantis", "rider", "key").String()))
	})

	step("no city goes to a region whose topology lacks it", func(t *testing.T) {
		_, err := india.API.MoveCity(tc.Context(t), &onecabv1.MoveCityRequest{CityId: "near", ToRegion: tc.Europe})
		require.ErrorContains(t, err, "the topology of eu-west-1 lacks near")
		for _, dryRun := range []bool{true, false} {
			_, err = india.API.FailoverCity(tc.Context(t), &onecabv1.FailoverCityRequest{CityId: "near", ToRegion: tc.Europe, DryRun: dryRun})
			require.ErrorContains(t, err, "the topology of eu-west-1 lacks near")
		}
	})

	c.Reconfigure(tc.Europe, withoutMumbai)
	c.AwaitConnected()
	step("retries replay once they agree", retriesReplay)

	step("another request under the key is refused", func(t *testing.T) {
		for _, req := range requests {
			req.VehicleType = "bus"
			_, err := europe.API.BookRide(tc.Context(t), req)
			assert.ErrorIs(t, err, client.IdempotencyKeyReused, req.GetRiderId())
		}
		_, err := europe.API.BookRide(tc.Context(t), pickupAt("stranger", 3000))
		assert.ErrorIs(t, err, client.OutsideServiceArea)
	})

	step("a trip in a removed city goes on to its end", func(t *testing.T) {
		ctx := tc.Context(t)
		driver.Caller = europe
		assert.Equal(t, trip, driver.Beat().GetBooking().GetId())
		europe.AwaitState(trip, booking.InTrip)
		listed, err := europe.API.ListBookings(ctx, &onecabv1.ListBookingsRequest{CityId: "bom", ActiveOnly: true})
		require.NoError(t, err)
		assert.Len(t, listed.GetBookings(), 1+len(requests))
		_, err = europe.API.GetCityMap(ctx, &onecabv1.GetCityMapRequest{CityId: "bom"})
		require.NoError(t, err)

		assert.Equal(t, booking.Completed, driver.Complete(trip, nil).GetState())
		history, err := europe.API.GetBookingHistory(ctx, &onecabv1.GetBookingHistoryRequest{BookingId: trip})
		require.NoError(t, err)
		assert.False(t, history.GetIncomplete())
		europe.Book("lon", "rider", "next")
	})

	step("a gap alarm behind a hundred others stops a handover", func(t *testing.T) {
		_, err := c.SQL(tc.Europe).Exec(t.Context(), `INSERT INTO alarms SELECT 'OTHER', n, '', now() FROM generate_series(1, 100) AS n
			UNION ALL SELECT $1, 0, '', now() - interval '1 day'`, replication.AlarmUnapplied)
		require.NoError(t, err)
		_, err = india.API.MoveCity(tc.Context(t), &onecabv1.MoveCityRequest{CityId: "near", ToRegion: tc.Europe})
		require.ErrorContains(t, err, "it lacks bookings")
	})

	stranded := europe.Book("lon", "stranded", "key").GetId()
	_, err := india.API.ListBookings(tc.Context(t), &onecabv1.ListBookingsRequest{}) // which catches up
	require.NoError(t, err)
	c.Node(tc.Europe).Kill()
	step("a node that cannot ask does not deny a booking", func(t *testing.T) {
		assert.Equal(t, "true", mayExist(t, india, booking.NewID("atlantis", "rider", "key").String()))
	})

	c.Reconfigure(tc.India, func(own *topology.Topology) {
		own.Regions = slices.DeleteFunc(own.Regions, func(r topology.Region) bool { return r.Name == tc.Europe })
		own.City("lon").Region = tc.India
	})
	step("a city whose owner was removed is read, and then taken", func(t *testing.T) {
		ctx := tc.Context(t)
		assert.Equal(t, stranded, india.Get(stranded).GetId())
		for _, city := range []string{"", "lon"} {
			listed, err := india.API.ListBookings(ctx, &onecabv1.ListBookingsRequest{CityId: city})
			require.NoError(t, err)
			assert.Equal(t, []string{tc.Europe}, listed.GetUnreachableRegions())
		}
		out := c.Run("city", "failover", "lon", "--to", tc.India, "--yes")
		require.Zero(t, out.Status, out.Stderr)
		assert.Equal(t, booking.Cancelled, india.Cancel(stranded).GetState())
		india.Book("lon", "stranded", "next")
	})
}

func TestARetryOutlivesItsPaymentSettings(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1})
	req := tc.Request("bom", "rider", "key")
	req.Card, req.EstimatedFare = &onecabv1.Card{PaymentMethod: "pm_card_visa"}, &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 20000}
	id := c.In(tc.India).Send(req).GetId()

	n := c.Node(tc.India)
	n.Stop()
	settings, err := os.ReadFile(c.Dir.Path(tc.India + ".yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(c.Dir.Path(tc.India+".yaml"), regexp.MustCompile(`sandbox_url: .*`).ReplaceAll(settings, []byte("hold_margin_percent: 77")), 0o600))
	n.Start()

	assert.Equal(t, id, c.In(tc.India).Send(req).GetId())
	req.RiderId = "newcomer"
	_, err = n.BookRide(tc.Context(t), req)
	assert.ErrorContains(t, err, "no payment provider")
}
