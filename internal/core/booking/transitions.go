package booking

import (
	"cmp"
	"slices"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Offer offers a waiting ride to a driver. While an offer stands, or the ride
// cannot go to this driver, nothing changes: a retry sends no second offer.
func (b *Booking) Offer(s Stamp, limits Limits, driver string) *Booking {
	if !b.IsWaiting() || !s.Time.Before(b.MatchBy) || slices.Contains(b.Passed(), driver) {
		return b
	}
	n := b.next(ChangeOffered, s)
	n.Turns = append(slices.Clip(b.Turns), Turn{
		OfferID: n.WriteID(),
		Driver:  driver,
		Outcome: Standing,
		Time:    s.Time.Add(limits.Offer),
	})
	return n
}

// Withdraw takes the standing offer back, if there is one.
func (b *Booking) Withdraw(s Stamp) *Booking {
	if _, ok := b.StandingOffer(); !ok {
		return b
	}
	return b.endOffer(Withdrawn, s)
}

func (b *Booking) endOffer(outcome Outcome, s Stamp) *Booking {
	n := b.next(ChangeOfferEnded, s)
	n.endTurn(outcome, s)
	return n
}

// Accept assigns the driver who holds the standing offer. A repeat succeeds only
// while the ride is still that driver's.
func (b *Booking) Accept(s Stamp, driver, offerID string) (*Booking, error) {
	switch t := b.turn(driver, offerID); {
	case t.Outcome == Accepted:
		return b, nil
	case t.Outcome != Standing || !s.Time.Before(t.Time):
		return nil, &OfferError{b.State}
	}
	n := b.next(ChangeAssigned, s)
	n.State = Assigned
	n.endTurn(Accepted, s)
	return n, nil
}

// Decline ends the standing offer at its driver's wish.
func (b *Booking) Decline(s Stamp, driver, offerID string) (*Booking, error) {
	switch b.turn(driver, offerID).Outcome {
	case Declined:
		return b, nil
	case Standing:
		return b.endOffer(Declined, s), nil
	default:
		return nil, &OfferError{b.State}
	}
}

// Arrive records that the driver is at the pickup point.
func (b *Booking) Arrive(s Stamp, driver string) (*Booking, error) {
	if done, err := b.checkStep("arrive", driver, b.Arrived, Assigned); done || err != nil {
		return b, err
	}
	n := b.next(ChangeArrived, s)
	n.State, n.Arrived = Arrived, true
	return n, nil
}

// Start records that the rider is on board.
func (b *Booking) Start(s Stamp, driver string) (*Booking, error) {
	if done, err := b.checkStep("start the trip", driver, b.Began, Arrived); done || err != nil {
		return b, err
	}
	n := b.next(ChangeStarted, s)
	n.State, n.Began = InTrip, true
	return n, nil
}

// Complete ends a ride that has begun. A nil fare means the estimate.
func (b *Booking) Complete(s Stamp, driver string, fare *onecabv1.Money) (*Booking, error) {
	done, err := b.checkStep("complete the trip", driver, b.State == Completed, InTrip, UnderReview)
	if err = cmp.Or(err, b.checkCurrency("finalFare", fare)); err != nil {
		return nil, err
	}
	final := cmp.Or(fare, b.Request.GetEstimatedFare())
	switch {
	case done && sameAmount(final, b.FinalFare):
		return b, nil
	case done:
		return nil, &TransitionError{b.State, "complete the trip again at another fare"}
	case fare == nil && final.GetAmountMinor() == 0 && b.Request.GetCard() != nil:
		return nil, &AmountError{"finalFare", "is required for a card ride with no estimate; send 0 for a free ride"}
	}
	n := b.next(ChangeCompleted, s)
	n.State, n.FinalFare = Completed, final
	return n, nil
}

// MayResume reports whether b is under review only because its driver was silent.
func (b *Booking) MayResume() bool { return b.State == UnderReview && !b.Silenced.IsZero() }

// Resume puts a ride back in trip when its silent driver returns. lastBooked is when the rider
// last booked: one who has booked since the review began is not in this cab.
func (b *Booking) Resume(s Stamp, driver string, lastBooked time.Time) *Booking {
	if !b.MayResume() || driver != b.Driver() || lastBooked.After(b.Silenced) {
		return b
	}
	n := b.next(ChangeResumed, s)
	n.State = InTrip
	return n
}

// Unassign gives a ride that has not begun back to matching.
func (b *Booking) Unassign(s Stamp, limits Limits, driver string) (*Booking, error) {
	// After a merge, a driver who gave up one side's offer may hold the other's.
	if driver != b.Driver() && slices.ContainsFunc(b.Turns, func(t Turn) bool { return t.Driver == driver && t.Outcome == GaveUp }) {
		return b, nil
	}
	if _, err := b.checkStep("give the ride up", driver, false, Assigned, Arrived); err != nil {
		return nil, err
	}
	return b.loseDriver(GaveUp, s, limits), nil
}

// Due returns when b's next deadline falls, given when its driver was last
// heard from, or the zero time if it has none.
func (b *Booking) Due(limits Limits, heard time.Time) time.Time {
	if offer, ok := b.StandingOffer(); ok {
		return offer.Time // an offer may outlive the matching deadline
	}
	switch b.State {
	case Matching:
		return b.MatchBy
	case Assigned, Arrived:
		return Latest(heard, b.Change.Time).Add(limits.PickupSilence)
	case InTrip:
		return Latest(heard, b.Change.Time).Add(limits.TripSilence)
	default:
		return time.Time{}
	}
}

// Expire applies every deadline that has passed.
func (b *Booking) Expire(s Stamp, limits Limits, heard time.Time) *Booking {
	due := b.Due(limits, heard)
	if due.IsZero() || s.Time.Before(due) {
		return b
	}
	if _, ok := b.StandingOffer(); ok {
		return b.endOffer(Lapsed, s).Expire(s, limits, heard)
	}
	if b.State == Matching {
		return b.cancel(s, Cancellation{Reason: NoDriver})
	}
	n := b.loseDriver(Silent, s, limits)
	// The fresh deadline runs from when the limit passed, not from when that was
	// noticed: an outage must not bring an hours-old booking back to life.
	n.MatchBy = due.Add(limits.Matching)
	return n.Expire(s, limits, heard)
}

// loseDriver sends a cab back to matching, or to review if the ride has begun.
func (b *Booking) loseDriver(why Outcome, s Stamp, limits Limits) *Booking {
	if b.Began {
		n := b.next(ChangeUnderReview, s)
		if n.State = UnderReview; why == Silent {
			n.Silenced = s.Time
		}
		return n
	}
	n := b.next(ChangeUnassigned, s)
	n.State, n.Arrived, n.MatchBy = Matching, false, s.Time.Add(limits.Matching)
	n.endTurn(why, s)
	n.Turns[len(n.Turns)-1].Waited = b.Arrived
	return n
}

// checkStep vets a driver's step, and reports whether it was taken before.
func (b *Booking) checkStep(step, driver string, taken bool, from ...State) (done bool, err error) {
	switch {
	case driver != b.Driver():
		return false, &TransitionError{b.State, step + " as a driver who does not have this ride"}
	case !taken && !slices.Contains(from, b.State):
		return false, &TransitionError{b.State, step}
	}
	return taken, nil
}

func (b *Booking) checkCurrency(field string, amount *onecabv1.Money) error {
	want := cmp.Or(b.Request.GetEstimatedFare(), b.Request.GetCard().GetHoldAmount()).GetCurrencyCode()
	if amount != nil && want != "" && amount.GetCurrencyCode() != want {
		return &AmountError{field + ".currencyCode", "must be " + want + ", the booking's currency"}
	}
	return nil
}

// sameAmount compares two amounts. Nil equals zero, and zeros are equal in any currency.
func sameAmount(a, b *onecabv1.Money) bool {
	return a.GetAmountMinor() == b.GetAmountMinor() && (a.GetAmountMinor() == 0 || a.GetCurrencyCode() == b.GetCurrencyCode())
}

// Latest returns the latest of some times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
