package booking_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestActiveOnlyFindsARideUnderReview(t *testing.T) {
	t.Parallel()
	in := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient("ONECAB_LIMITS_TRIP_SILENCE=1s")}).In(tc.India)
	in.Cancel(in.Book("bom", "rider", "ended").GetId())
	silent, driver := in.Book("bom", "rider", "silent").GetId(), in.Driver("bom", "driver", 0)
	driver.Take(silent)
	driver.Begin(silent)
	in.AwaitState(silent, booking.UnderReview)
	next := in.Book("bom", "rider", "next").GetId()

	for req, want := range map[*onecabv1.ListBookingsRequest][]string{
		{}:                                     {next, silent},
		{CityId: "bom"}:                        {next, silent},
		{RiderId: "rider"}:                     {next, silent},
		{DriverId: "driver"}:                   {silent},
		{RiderId: "rider", DriverId: "driver"}: {silent},
	} {
		var got []string
		for req.ActiveOnly, req.PageSize = true, 1; len(got) == 0 || req.GetPageToken() != ""; {
			page, err := in.API.ListBookings(tc.Context(t), req)
			require.NoError(t, err)
			require.Len(t, page.GetBookings(), 1, req)
			got, req.PageToken = append(got, page.GetBookings()[0].GetId()), page.GetNextPageToken()
		}
		assert.Equal(t, want, got, req)
	}
}
