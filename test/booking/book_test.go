// Package booking_test books and drives rides on a cluster whose links are up.
package booking_test

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestMain(m *testing.M) { tc.Main(m) }

func usd(cents int64) *onecabv1.Money {
	return &onecabv1.Money{CurrencyCode: "USD", AmountMinor: cents}
}

func detail(err error, key string) string {
	_, details := apierror.Read(err)
	return details[key]
}

func TestOneKeyRacingThroughAllRegionsGivesOneBooking(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	answers := make([]*onecabv1.BookRideResponse, 100)
	var wg sync.WaitGroup
	for i := range answers {
		wg.Go(func() {
			var err error
			answers[i], err = c.At(c.Names[i%3]).BookRide(tc.Context(t), tc.Request("lon", "rider", "key"))
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	fresh := 0
	for _, res := range answers {
		require.Equal(t, booking.NewID("lon", "rider", "key").String(), res.GetBooking().GetId())
		if !res.GetReplayed() {
			fresh++
		}
	}
	require.Equal(t, 1, fresh)
	listed, err := c.At(tc.America).ListBookings(tc.Context(t), &onecabv1.ListBookingsRequest{})
	require.NoError(t, err)
	require.Len(t, listed.GetBookings(), 1)
	require.Equal(t, 99.0, c.Node(tc.Europe).Metric(t, "onecab_book_requests_total", `role="owner"`, `outcome="replayed"`))
}

func TestARiderHasOneActiveBookingAndAKeyOneRequest(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	ctx, india := tc.Context(t), c.In(tc.India)
	first := india.Book("bom", "rider", "key")
	c.AwaitAgreement()

	for _, city := range []string{"bom", "nyc"} {
		_, err := india.API.BookRide(ctx, tc.Request(city, "rider", "another key"))
		require.ErrorIs(t, err, client.RiderHasActiveBooking, city)
		require.Equal(t, codes.AlreadyExists, status.Code(err))
		require.Equal(t, first.GetId(), detail(err, "bookingId"))

		changed := tc.Request(city, "rider", "key")
		changed.Dropoff = tc.Place(city, 1)
		_, err = india.API.BookRide(ctx, changed)
		require.ErrorIs(t, err, client.IdempotencyKeyReused, city)
	}

	retry := tc.Request("bom", "rider", "key")
	retry.OnPartition, retry.VehicleType = onecabv1.OnPartition_ON_PARTITION_PARK, "Standard"
	require.Equal(t, first.GetId(), india.Send(retry).GetId())

	// Each booking follows the end of the last at once, in another region.
	last := first
	for i := range 12 {
		india.Cancel(last.GetId())
		last = india.Book([]string{"lon", "nyc", "bom"}[i%3], "rider", fmt.Sprint("ride ", i))
	}
	require.Equal(t, booking.Cancelled, india.Send(retry).GetState(), "a key is never forgotten")
}

func TestABadRequestNamesItsFieldAndFailsNobodyElse(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1})
	type request = onecabv1.BookRideRequest
	faults := []struct {
		field string
		spoil func(*request)
	}{
		{"riderId", func(r *request) { r.RiderId = "" }},
		{"riderId", func(r *request) { r.RiderId = "nul\x00" }},
		{"riderId", func(r *request) { r.RiderId = strings.Repeat("x", 129) }},
		{"idempotencyKey", func(r *request) { r.IdempotencyKey = "clé" }},
		{"idempotencyKey", func(r *request) { r.IdempotencyKey = strings.Repeat("k", 256) }},
		{"pickup", func(r *request) { r.Pickup = nil }},
		{"pickup.latitude", func(r *request) { r.Pickup.Latitude = new(math.NaN()) }},
		{"pickup.longitude", func(r *request) { r.Pickup.Longitude = nil }},
		{"dropoff.latitude", func(r *request) { r.Dropoff.Latitude = new(90.1) }},
		{"dropoff.longitude", func(r *request) { r.Dropoff.Longitude = new(math.Inf(-1)) }},
		{"vehicleType", func(r *request) { r.VehicleType = "two words" }},
		{"estimatedFare.amountMinor", func(r *request) { r.EstimatedFare = usd(-1) }},
		{"estimatedFare.amountMinor", func(r *request) { r.EstimatedFare = usd(math.MaxInt64) }},
		{"estimatedFare.currencyCode", func(r *request) { r.EstimatedFare = &onecabv1.Money{CurrencyCode: "$"} }},
		{"card.paymentMethod", func(r *request) { r.Card = &onecabv1.Card{HoldAmount: usd(100)} }},
		{"card.holdAmount", func(r *request) { r.Card = &onecabv1.Card{PaymentMethod: "pm_card_visa"} }},
		{"card.holdAmount.currencyCode", func(r *request) {
			r.EstimatedFare, r.Card = &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 100}, &onecabv1.Card{PaymentMethod: "pm_card_visa", HoldAmount: usd(100)}
		}},
		{"metadata", func(r *request) { r.Metadata = map[string]string{"k": "\x00"} }},
		{"metadata", func(r *request) { r.Metadata = map[string]string{"k": strings.Repeat("v", 4096)} }},
		{"onPartition", func(r *request) { r.OnPartition = 9 }},
		{"riderId,dropoff", func(r *request) { r.RiderId, r.Dropoff = "", nil }},
	}
	var wg sync.WaitGroup
	for i, fault := range faults {
		wg.Go(func() {
			req := tc.Request("bom", "bad", "key")
			fault.spoil(req)
			_, err := c.At(tc.India).BookRide(tc.Context(t), req)
			assert.ErrorIs(t, err, client.InvalidRequest, fault.field)
			assert.Equal(t, fault.field, detail(err, "fields"))
		})
		wg.Go(func() {
			_, err := c.At(tc.India).BookRide(tc.Context(t), tc.Request("bom", fmt.Sprint("good ", i), "key"))
			assert.NoError(t, err)
		})
	}
	wg.Wait()

	swapped := tc.Request("bom", "rider", "key")
	swapped.Pickup = client.Point(72.878, 19.076)
	_, err := c.At(tc.India).BookRide(tc.Context(t), swapped)
	require.ErrorIs(t, err, client.OutsideServiceArea)
	require.ErrorContains(t, err, "swapped")
}

func TestACommandThatTheDatabaseRefusesFailsAlone(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1})
	_, err := c.SQL(tc.India).Exec(t.Context(), `ALTER TABLE bookings ADD CHECK (rider <> 'rider 17')`)
	require.NoError(t, err)
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			_, err := c.At(tc.India).BookRide(tc.Context(t), tc.Request("bom", fmt.Sprint("rider ", i), "key"))
			assert.Equal(t, i == 17, err != nil, "rider %d: %v", i, err)
		})
	}
	wg.Wait()
	var stored, gaps int
	require.NoError(t, c.SQL(tc.India).QueryRow(t.Context(),
		`SELECT (SELECT count(*) FROM bookings), max(position) - count(*) FROM log`).Scan(&stored, &gaps))
	require.Equal(t, [2]int{199, 0}, [2]int{stored, gaps})
}

func TestListsFilterAndPageAcrossRegions(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	india := c.In(tc.India)
	var all []*onecabv1.Booking // newest first
	book := func(city, rider string) string {
		all = append([]*onecabv1.Booking{india.Book(city, rider, fmt.Sprint(len(all)))}, all...)
		return all[0].GetId()
	}
	cancelled := book("lon", "regular")
	india.Cancel(cancelled)
	driven := book("nyc", "regular")
	driver := india.Driver("nyc", "driver", 0)
	driver.Take(driven)
	driver.Begin(driven)
	driver.Complete(driven, nil)
	offered := book("nyc", "regular")
	driver.AwaitOffer()
	waiting := book("bom", "other")

	for want, req := range map[[4]string]*onecabv1.ListBookingsRequest{
		{waiting, offered, driven, cancelled}: {},
		{offered, driven, cancelled}:          {RiderId: "regular"},
		{offered, driven}:                     {RiderId: "regular", CityId: "nyc"},
		{offered}:                             {RiderId: "regular", ActiveOnly: true},
		{driven}:                              {DriverId: "driver"},
		{}:                                    {DriverId: "driver", ActiveOnly: true},
		{waiting, offered}:                    {ActiveOnly: true},
		{cancelled}:                           {CityId: "lon"},
		{waiting, offered, driven}:            {StartTime: all[2].GetCreateTime()},
		{driven, cancelled}:                   {EndTime: all[1].GetCreateTime()},
	} {
		for _, size := range []int32{1, 0} {
			var got []string
			for req.PageSize, req.PageToken = size, ""; ; {
				page, err := c.At(tc.Europe).ListBookings(tc.Context(t), req)
				require.NoError(t, err)
				require.Empty(t, page.GetUnreachableRegions())
				for _, b := range page.GetBookings() {
					got = append(got, b.GetId())
				}
				if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
					break
				}
			}
			require.Equal(t, strings.TrimSpace(strings.Join(want[:], " ")), strings.Join(got, " "), "%v", req)
		}
	}
	for field, req := range map[string]*onecabv1.ListBookingsRequest{
		"pageToken": {PageToken: "made up"}, "pageSize": {PageSize: -1}, "cityId": {CityId: "atlantis"},
		"endTime": {EndTime: &timestamppb.Timestamp{Nanos: -1}},
	} {
		_, err := india.API.ListBookings(tc.Context(t), req)
		require.Equal(t, field, detail(err, "fields"))
	}
}
