package dispatch

import (
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// Withdraw takes a booking's offer back from a driver who has left its city, so that
// the rider need not wait for it to lapse. An offer that has ended is left alone.
func Withdraw(id booking.ID, driver string) ledger.Command {
	return &ledger.ChangeBooking{ID: id, Actor: booking.Dispatcher, Step: func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		if b.Engaged() != driver {
			return b, nil
		}
		return b.Withdraw(s), nil
	}}
}
