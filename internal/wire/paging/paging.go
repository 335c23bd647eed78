// Package paging reads the API's lists to their end.
package paging

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Size is the largest page that the API gives.
const Size = 1000

// patience is how long a page may be shed before a walk fails.
const patience = 2 * time.Minute

// Page is one page of a list.
type Page interface {
	GetNextPageToken() string
	GetUnreachableRegions() []string
}

// Walk visits pages until the list ends or visit returns false. It returns the regions
// that any page went without: one missing from the first leaves a gap in the whole.
func Walk[P Page](read func(token string) (P, error), visit func(P) (more bool)) (unreachable []string, err error) {
	for token := ""; ; {
		page, err := patiently(read, token)
		if err != nil {
			return nil, err
		}
		unreachable, token = append(unreachable, page.GetUnreachableRegions()...), page.GetNextPageToken()
		if !visit(page) || token == "" {
			slices.Sort(unreachable)
			return slices.Compact(unreachable), nil
		}
	}
}

// patiently reads a page again while the node sheds it. A read whose context has
// ended fails in another way, which ends the waiting.
func patiently[P Page](read func(token string) (P, error), token string) (P, error) {
	for began := time.Now(); ; {
		page, err := read(token)
		if apierror.ReasonOf(err) != apierror.Overloaded || time.Since(began) > patience {
			return page, err
		}
		time.Sleep(apierror.Overloaded.RetryAfter())
	}
}

// Run names the bookings of a benchmark, a simulation or a drill in one city. Each
// has a vehicle type of its own.
type Run struct {
	City, VehicleType string
	Began             time.Time
}

// Walk visits the run's bookings.
func (r Run) Walk(ctx context.Context, api onecabv1.BookingServiceClient, visit func(*onecabv1.Booking)) (unreachable []string, err error) {
	return Walk(func(token string) (*onecabv1.ListBookingsResponse, error) {
		return api.ListBookings(ctx, &onecabv1.ListBookingsRequest{CityId: r.City, StartTime: timestamppb.New(r.Began), PageSize: Size, PageToken: token})
	}, func(page *onecabv1.ListBookingsResponse) bool {
		for _, b := range page.GetBookings() {
			if b.GetVehicleType() == r.VehicleType {
				visit(b)
			}
		}
		return true
	})
}
