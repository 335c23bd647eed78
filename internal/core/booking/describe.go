package booking

import (
	"fmt"

	"github.com/onecab/onecab/internal/core/money"
)

// Concerned returns the driver whom the change that made b concerns, if any.
func (b *Booking) Concerned() string {
	if t := b.last(); t.isLive() || t.Time.Equal(b.Change.Time) {
		return t.Driver
	}
	return ""
}

var turnStories = map[Outcome]string{
	Standing:  "Offered to driver %q.",
	Withdrawn: "The offer to driver %q was withdrawn: the rider or the driver had another booking.",
	Lapsed:    "Driver %q did not answer the offer in time.",
	Declined:  "Driver %q declined.",
	Accepted:  "Driver %q accepted.",
	Silent:    "Driver %q sent no heartbeat for too long; looking for another.",
	Overruled: "Driver %q had another booking, which won; looking for another.",
	GaveUp:    "Driver %q gave the ride up; looking for another.",
}

// Describe says in plain words what the change that made b was.
func (b *Booking) Describe() string {
	switch b.Change.Kind {
	case ChangeBooked:
		return "Booked."
	case ChangeOffered, ChangeOfferEnded, ChangeAssigned, ChangeUnassigned:
		return fmt.Sprintf(turnStories[b.last().Outcome], b.last().Driver)
	case ChangeArrived:
		return "The driver arrived."
	case ChangeStarted:
		return "The trip began."
	case ChangeCompleted:
		if b.FinalFare == nil {
			return "Completed."
		}
		return "Completed, for " + money.Format(b.FinalFare) + "."
	case ChangeCancelled:
		return b.describeCancellation()
	case ChangeUnderReview:
		if b.MayResume() {
			return "Put under review: the driver fell silent during the trip."
		}
		return "Put under review: the ride lost a conflict."
	case ChangeResumed:
		return "The driver was heard again, and the trip goes on."
	case ChangeRetimed:
		return "Its deadlines moved to the clock of the city's new owner."
	case ChangeMerged:
		return "Two regions' versions were merged, as " + b.standing() + "."
	case ChangePrevailed:
		return "It stood against another booking of the rider's or the driver's."
	case ChangePayment:
		return b.describePayment()
	default:
		return "Changed in a way that this version of onecab does not know."
	}
}

func (b *Booking) describeCancellation() (story string) {
	switch c := b.Cancellation; c.Reason {
	case ByRider:
		story = "Cancelled by the rider."
	case ByOperator:
		story = "Cancelled by an operator."
	case NoShow:
		story = "Cancelled: the rider did not show up."
	case NoDriver:
		story = fmt.Sprintf("Cancelled: no driver took the ride in time (offers made: %d).", len(b.Turns))
		if b.awaitsHold() {
			story = "Cancelled: the payment provider did not confirm the hold in time, so no driver was asked."
		}
	case CardDeclined:
		story = "Cancelled: the card was declined (" + b.Payment.GetDeclineCode() + ")."
	default:
		story = "Cancelled as a duplicate: the rider's booking " + c.SupersededBy + " stands."
	}
	if fee := b.Cancellation.Fee; fee != nil {
		story += " The fee is " + money.Format(fee) + "."
	}
	if note := b.Cancellation.Note; note != "" {
		story += fmt.Sprintf(" Note: %q.", note)
	}
	return story
}

func (b *Booking) describePrice() string {
	switch {
	case b.FinalFare != nil:
		return "a fare of " + money.Format(b.FinalFare)
	case b.Cancellation.Fee != nil:
		return "a fee of " + money.Format(b.Cancellation.Fee)
	default:
		return "no fare or fee"
	}
}

func (b *Booking) describePayment() (story string) {
	p := b.paymentView()
	switch p.GetState() {
	case Held:
		story = money.Format(p.GetHeld()) + " is held on the card."
	case Captured:
		story = "The card was charged " + money.Format(p.GetCaptured()) + "."
	case PaymentDeclined:
		story = "The card was declined (" + p.GetDeclineCode() + ")."
	default:
		story = "Nothing is held on the card."
	}
	if p.GetOutstanding() != nil {
		story += " " + money.Format(p.GetOutstanding()) + " is outstanding."
	}
	return story
}
