package replay

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/wire/paging"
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
func (s *Runner) Tally(ctx context.Context) (Tally, error) {
	t := Tally{Unfinished: map[string]int{}, Errors: maps.Clone(s.errors)}
	bookingsOf := make([]uint8, s.riders) // by number, as a month has millions of riders
	for city, f := range s.fleets {
		missing, err := paging.Run{City: city, VehicleType: s.name, Began: s.first}.Walk(ctx, f.api, func(b *onecabv1.Booking) {
			nth := uint8(1)
			if n, err := strconv.Atoi(strings.TrimPrefix(b.GetRiderId(), s.riderPrefix())); err == nil && 0 <= n && n < s.riders {
				bookingsOf[n] = min(bookingsOf[n]+1, 3)
				nth = bookingsOf[n]
			}
			t.count(b, nth)
		})
		if err != nil {
			return t, err
		}
		if len(missing) > 0 {
			return t, fmt.Errorf("cannot count the bookings of %s: %s is unreachable", city, missing[0])
		}
	}
	return t, nil
}

func (t *Tally) count(b *onecabv1.Booking, nthOfRider uint8) {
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
