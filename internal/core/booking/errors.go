package booking

import (
	"errors"
	"fmt"
	"strings"
)

// ErrKeyReused means that a rider sent a known key with another request.
var ErrKeyReused = errors.New("this rider has used this idempotency key for a different request")

// RiderBusyError means that the rider has an active booking already.
type RiderBusyError struct{ Active ID }

func (e *RiderBusyError) Error() string {
	return fmt.Sprintf("the rider already has the active booking %s", e.Active)
}

// TransitionError means that the booking's state does not allow a step.
type TransitionError struct {
	State State
	Step  string // as in "cannot <step>"
}

func (e *TransitionError) Error() string {
	return fmt.Sprintf("cannot %s: the booking is %s", e.Step, StateName(e.State))
}

// OfferError means that an answer names no standing offer to that driver.
type OfferError struct{ State State }

func (e *OfferError) Error() string {
	return fmt.Sprintf("that offer does not stand for this driver: the booking is %s", StateName(e.State))
}

// AmountError means that a request's fare or fee does not fit its booking.
type AmountError struct{ Field, Problem string }

func (e *AmountError) Error() string { return e.Problem }

// StateName returns a state as people write it, such as IN_TRIP.
func StateName(s State) string { return strings.TrimPrefix(s.String(), "BOOKING_STATE_") }

// ReasonName returns a reason as people write it, such as NO_DRIVER.
func ReasonName(r CancelReason) string { return strings.TrimPrefix(r.String(), "CANCEL_REASON_") }
