// Package booking holds the rules of a ride: its state machine and how
// conflicting versions of it are judged. Everything here is a pure function;
// time comes in as an argument.
package booking

import (
	"cmp"
	"fmt"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// State is where a ride stands.
type State = onecabv1.BookingState

// The states of a ride.
const (
	Matching    = onecabv1.BookingState_BOOKING_STATE_MATCHING
	Assigned    = onecabv1.BookingState_BOOKING_STATE_ASSIGNED
	Arrived     = onecabv1.BookingState_BOOKING_STATE_ARRIVED
	InTrip      = onecabv1.BookingState_BOOKING_STATE_IN_TRIP
	UnderReview = onecabv1.BookingState_BOOKING_STATE_UNDER_REVIEW
	Completed   = onecabv1.BookingState_BOOKING_STATE_COMPLETED
	Cancelled   = onecabv1.BookingState_BOOKING_STATE_CANCELLED
)

// CancelReason is why a booking was cancelled.
type CancelReason = onecabv1.CancelReason

// The reasons for a cancellation.
const (
	ByRider      = onecabv1.CancelReason_CANCEL_REASON_RIDER
	ByOperator   = onecabv1.CancelReason_CANCEL_REASON_OPERATOR
	NoDriver     = onecabv1.CancelReason_CANCEL_REASON_NO_DRIVER
	NoShow       = onecabv1.CancelReason_CANCEL_REASON_NO_SHOW
	CardDeclined = onecabv1.CancelReason_CANCEL_REASON_PAYMENT_DECLINED
	Duplicate    = onecabv1.CancelReason_CANCEL_REASON_DUPLICATE
)

// Booking is one version of a ride. It is immutable, and so is all that it
// points to: a transition returns a new Booking, or its receiver if the call
// repeats one that already took effect.
type Booking struct {
	ID          ID
	Request     *Request
	Fingerprint Fingerprint
	Vector      Vector
	Lineage     Lineage
	Base        int32 // what the revision counts up from

	Created      time.Time
	CreatedEpoch Epoch
	// Seniority starts as Created. A booking that beats another of its rider's
	// in the same city takes over the loser's, if that is earlier.
	Seniority time.Time

	State   State
	MatchBy time.Time // when a Matching booking gives up
	Turns   []Turn    // every offer made; a standing or accepted one is last
	Arrived bool      // the present driver reached the pickup point
	Began   bool      // the rider boarded
	// Silenced is when the driver's silence put the ride under review. It is zero
	// in any other state, and under a review that a verdict asked for.
	Silenced time.Time

	FinalFare    *onecabv1.Money
	Cancellation Cancellation
	// CancelledFrom is the revision that a caller cancelled, so that a retry of that cancel is
	// recognised.
	CancelledFrom int32
	Payment       *onecabv1.Payment // nil if the ride is paid elsewhere
	// LostCard is the card of a request that lost a fork while its hold was pending. It is
	// kept so that the hold can still be found.
	LostCard *onecabv1.Card

	// Trace joins the offers and payment steps to the trace of the BookRide, if it had one.
	Trace string

	Change Change // the write that made this version

	unknown unknownFields
}

// Cancellation says why and on what terms a booking was cancelled.
type Cancellation struct {
	Reason       CancelReason
	Note         string
	Fee          *onecabv1.Money
	SupersededBy string
}

// Stamp says when a write happens, under which tenure and for whom.
type Stamp struct {
	Time  time.Time
	Epoch Epoch
	Actor string
}

// Dispatcher is the actor of offers and deadlines.
const Dispatcher = "dispatcher"

// Change describes one write.
type Change struct {
	Kind ChangeKind
	Stamp
}

// ChangeKind names a transition.
type ChangeKind = onecabv1.EventType

// The transitions.
const (
	ChangeBooked      = onecabv1.EventType_EVENT_TYPE_BOOKED
	ChangeOffered     = onecabv1.EventType_EVENT_TYPE_OFFERED
	ChangeOfferEnded  = onecabv1.EventType_EVENT_TYPE_OFFER_ENDED
	ChangeAssigned    = onecabv1.EventType_EVENT_TYPE_ASSIGNED
	ChangeArrived     = onecabv1.EventType_EVENT_TYPE_ARRIVED
	ChangeStarted     = onecabv1.EventType_EVENT_TYPE_STARTED
	ChangeCompleted   = onecabv1.EventType_EVENT_TYPE_COMPLETED
	ChangeCancelled   = onecabv1.EventType_EVENT_TYPE_CANCELLED
	ChangeUnassigned  = onecabv1.EventType_EVENT_TYPE_UNASSIGNED
	ChangeUnderReview = onecabv1.EventType_EVENT_TYPE_UNDER_REVIEW
	ChangeMerged      = onecabv1.EventType_EVENT_TYPE_MERGED
	ChangePrevailed   = onecabv1.EventType_EVENT_TYPE_PREVAILED
	ChangePayment     = onecabv1.EventType_EVENT_TYPE_PAYMENT
	ChangeRetimed     = onecabv1.EventType_EVENT_TYPE_RETIMED
	ChangeResumed     = onecabv1.EventType_EVENT_TYPE_RESUMED
)

// Limits are the deadlines of a ride.
type Limits struct {
	Offer         time.Duration `mapstructure:"offer" yaml:"offer,omitempty"`                   // for a driver to answer
	Matching      time.Duration `mapstructure:"matching" yaml:"matching,omitempty"`             // for any driver to accept
	PickupSilence time.Duration `mapstructure:"pickup_silence" yaml:"pickup_silence,omitempty"` // of a driver on the way
	TripSilence   time.Duration `mapstructure:"trip_silence" yaml:"trip_silence,omitempty"`     // of a driver with the rider on board
}

// DefaultLimits suit a city ride.
var DefaultLimits = Limits{
	Offer:         10 * time.Second,
	Matching:      2 * time.Minute,
	PickupSilence: 2 * time.Minute,
	TripSilence:   10 * time.Minute,
}

// Or fills the limits that are not set from others.
func (l Limits) Or(other Limits) Limits {
	return Limits{cmp.Or(l.Offer, other.Offer), cmp.Or(l.Matching, other.Matching), cmp.Or(l.PickupSilence, other.PickupSilence), cmp.Or(l.TripSilence, other.TripSilence)}
}

// Rider returns the rider's ID.
func (b *Booking) Rider() string { return b.Request.GetRiderId() }

// IsCab reports whether a driver is on the way or on the trip.
func (b *Booking) IsCab() bool {
	return b.State == Assigned || b.State == Arrived || b.State == InTrip
}

// IsActive reports whether the booking keeps its rider from making another.
func (b *Booking) IsActive() bool { return b.State == Matching || b.IsCab() }

// IsOpen reports whether the booking has yet to end.
func (b *Booking) IsOpen() bool { return b.IsActive() || b.State == UnderReview }

// HasEnded reports whether the booking is over. It names its states rather than negate
// IsOpen, so that a new state is neither until somebody decides.
func (b *Booking) HasEnded() bool { return b.State == Completed || b.State == Cancelled }

// IsWaiting reports whether the booking is ready for its next offer.
func (b *Booking) IsWaiting() bool {
	return b.State == Matching && b.Engaged() == "" && len(b.Turns) < maxTurns && !b.awaitsHold()
}

// next starts the version that follows b.
func (b *Booking) next(kind ChangeKind, s Stamp) *Booking {
	n := *b
	n.Vector, n.Base = b.Vector.bump(s.Epoch), max(b.Base, s.Epoch.base())
	n.Change = Change{kind, s}
	n.tagWrite()
	if kind != ChangeMerged && kind != ChangePayment {
		n.Silenced = time.Time{}
	}
	return &n
}

// WriteID names the write that made b, uniquely among all regions.
func (b *Booking) WriteID() string {
	return fmt.Sprintf("%s.%d.%d", b.ID, b.Change.Epoch, b.Vector.Count(b.Change.Epoch))
}
