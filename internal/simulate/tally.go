package simulate

import (
	"context"
	"fmt"
	"maps"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Tally is a run's result. All but Errors is counted from the stored bookings,
// not from what the riders were told.
type Tally struct {
	Booked    int `json:"booked"`
	Completed int `json:"completed"`
	// Duplicates are riders, who each asked for one ride, with more than one booking.
	Duplicates int `json:"duplicates"`
	// Unfinished counts the other bookings by cancel reason or state.
	Unfinished map[string]int `json:"unfinished"`
	// Errors counts the calls that were refused for good, by reason.
	Errors map[string]int `json:"errors"`
}

// Tally reads the run's bookings back. Call it after Run.
func (s *Simulation) Tally(ctx context.Context) (Tally, error) {
	t := Tally{Unfinished: map[string]int{}, Errors: maps.Clone(s.errors)}
	bookingsOf := map[string]int{}
	for city, f := range s.fleets {
		req := &onecabv1.ListBookingsRequest{CityId: city, StartTime: timestamppb.New(s.first), PageSize: 1000}
		for more := true; more; more = req.GetPageToken() != "" {
			page, err := f.api.ListBookings(ctx, req)
			if err != nil {
				return t, err
			}
			if missing := page.GetUnreachableRegions(); len(missing) > 0 {
				return t, fmt.Errorf("cannot count the bookings of %s: %s is unreachable", city, missing[0])
			}
			for _, b := range page.GetBookings() {
				if b.GetVehicleType() == s.name {
					bookingsOf[b.GetRiderId()]++
					t.count(b, bookingsOf[b.GetRiderId()])
				}
			}
			req.PageToken = page.GetNextPageToken()
		}
	}
	return t, nil
}

func (t *Tally) count(b *onecabv1.Booking, nthOfRider int) {
	if t.Booked++; nthOfRider == 2 {
		t.Duplicates++
	}
	switch b.GetState() {
	case booking.Completed:
		t.Completed++
	case booking.Cancelled:
		t.Unfinished[booking.ReasonName(b.GetCancelReason())]++
	default:
		t.Unfinished[booking.StateName(b.GetState())]++
	}
}
