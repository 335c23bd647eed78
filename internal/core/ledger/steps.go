package ledger

import (
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Transition is a step of a ride that depends on nothing but its own booking.
type Transition func(*booking.Booking, booking.Stamp, booking.Limits) (*booking.Booking, error)

// Decline is the step of a driver who turns an offer down.
func Decline(driver, offerID string) Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		return b.Decline(s, driver, offerID)
	}
}

// Arrive is the step of a driver who reaches the pickup point.
func Arrive(driver string) Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		return b.Arrive(s, driver)
	}
}

// Start is the step of a driver whose rider has boarded.
func Start(driver string) Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		return b.Start(s, driver)
	}
}

// Complete is the step of a driver who ends a trip.
func Complete(driver string, fare *onecabv1.Money) Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		return b.Complete(s, driver, fare)
	}
}

// Unassign is the step of a driver who gives a ride up.
func Unassign(driver string) Transition {
	return func(b *booking.Booking, s booking.Stamp, limits booking.Limits) (*booking.Booking, error) {
		return b.Unassign(s, limits, driver)
	}
}

// Cancel is CancelIf for a caller who names no target.
func Cancel(terms booking.Cancellation, override bool) Transition {
	return CancelIf(booking.Target{}, terms, override)
}

// CancelIf is the step that calls a ride off, if it is still what its caller meant.
func CancelIf(meant booking.Target, terms booking.Cancellation, override bool) Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		return b.CancelIf(s, meant, terms, override)
	}
}

// CloseReview is the step of an operator who completes or cancels a begun ride.
func CloseReview(to booking.State, fare *onecabv1.Money, note string) Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		switch {
		case !b.Began:
			return nil, &booking.TransitionError{State: b.State, Step: "close a ride that has not begun"}
		case to == booking.Completed:
			return b.Complete(s, b.Driver(), fare)
		default:
			return b.Cancel(s, booking.Cancellation{Reason: booking.ByOperator, Note: note}, true)
		}
	}
}
