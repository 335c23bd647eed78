package booking

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// PaymentState is where a booking's payment stands.
type PaymentState = onecabv1.PaymentState

// The states of a payment.
const (
	HoldRequested   = onecabv1.PaymentState_PAYMENT_STATE_HOLD_REQUESTED
	Held            = onecabv1.PaymentState_PAYMENT_STATE_HELD
	PaymentDeclined = onecabv1.PaymentState_PAYMENT_STATE_DECLINED
	Voided          = onecabv1.PaymentState_PAYMENT_STATE_VOIDED
	Captured        = onecabv1.PaymentState_PAYMENT_STATE_CAPTURED
)

// PaymentStep is something to ask of the payment provider.
type PaymentStep string

// The steps.
const (
	NoStep  PaymentStep = ""
	Hold    PaymentStep = "hold"
	Capture PaymentStep = "capture"
	Void    PaymentStep = "void"
	Charge  PaymentStep = "charge" // for a completed ride whose hold is gone
)

// Card returns the card to hold, or nil.
func (b *Booking) Card() *onecabv1.Card { return cmp.Or(b.Request.GetCard(), b.LostCard) }

// price returns the fare or the fee, or nil.
func (b *Booking) price() *onecabv1.Money { return cmp.Or(b.FinalFare, b.Cancellation.Fee) }

// owed returns what the rider is to pay by card, or nil.
func (b *Booking) owed() *onecabv1.Money {
	if owed := b.price(); owed.GetAmountMinor() > 0 && b.Request.GetCard() != nil {
		return owed
	}
	return nil
}

// NextPayment returns what the provider is to be asked next, and for how much. It
// follows from the booking alone, so a new node or a new owner just carries on.
func (b *Booking) NextPayment() (PaymentStep, *onecabv1.Money) {
	owed, held := b.owed(), b.Payment.GetHeld()
	switch state := b.Payment.GetState(); {
	case state == HoldRequested: // even after a cancel: the hold may be on its way
		return Hold, b.Card().GetHoldAmount()
	case state == Held && b.IsOpen():
		return NoStep, nil
	case state == Held && owed != nil && owed.GetCurrencyCode() == held.GetCurrencyCode():
		return Capture, &onecabv1.Money{CurrencyCode: held.GetCurrencyCode(), AmountMinor: min(owed.GetAmountMinor(), held.GetAmountMinor())}
	case state == Held:
		return Void, nil
	case state == Voided && b.State == Completed && owed != nil:
		return Charge, owed
	default:
		return NoStep, nil
	}
}

// NeedsPayment reports whether there is a next step.
func (b *Booking) NeedsPayment() bool {
	step, _ := b.NextPayment()
	return step != NoStep
}

// awaitsHold reports whether the ride must wait for the provider before an offer.
func (b *Booking) awaitsHold() bool {
	return b.Payment.GetState() == HoldRequested && b.Request.GetCard() != nil
}

// Paid records the provider's answer to a step. from is the payment's state when the step
// began. If the payment has moved on since, the answer is stale and changes nothing.
func (b *Booking) Paid(s Stamp, from PaymentState, to *onecabv1.Payment) *Booking {
	if b.Payment.GetState() != from || to.GetState() == from {
		return b
	}
	n := b.next(ChangePayment, s)
	if to.GetState() == PaymentDeclined && b.awaitsHold() && b.IsActive() && !b.Began {
		n = b.cancel(s, Cancellation{Reason: CardDeclined})
	}
	n.Payment = replacing(to, b.Payment)
	return n
}

// mergePayments keeps what the side that knows more has learned. Both sides used
// the same keys, so they speak of one hold and at most one charge.
func mergePayments(winner, loser *Booking) (payment *onecabv1.Payment, lostCard *onecabv1.Card) {
	payment, lostCard = replacing(winner.Payment, loser.Payment), winner.LostCard
	if paymentRank(loser.Payment) > paymentRank(payment) {
		payment = replacing(loser.Payment, winner.Payment)
	}
	if loser.Payment.GetState() == HoldRequested { // its hold may yet land, and must be found
		for _, card := range []*onecabv1.Card{loser.LostCard, loser.Request.GetCard()} {
			if card != nil && !proto.Equal(card, winner.Request.GetCard()) {
				lostCard = card
			}
		}
	}
	return payment, lostCard
}

// paymentRank puts an outcome that left no hold lowest, since the other side's
// attempt may yet leave one. Asking again is harmless.
func paymentRank(p *onecabv1.Payment) int {
	switch p.GetState() {
	case Captured:
		return 5
	case Voided:
		if p.GetProviderId() != "" {
			return 4
		}
	case Held:
		return 3
	case HoldRequested:
		return 2
	}
	if p != nil {
		return 1
	}
	return 0
}

// paymentView adds what is outstanding, once the provider has nothing more to do.
func (b *Booking) paymentView() *onecabv1.Payment {
	owed, captured := b.owed(), b.Payment.GetCaptured()
	switch {
	case b.Payment == nil:
		return paidElsewhere
	case owed == nil, b.NeedsPayment():
		return b.Payment
	}
	rest := owed.GetAmountMinor()
	if captured.GetCurrencyCode() == owed.GetCurrencyCode() {
		rest -= captured.GetAmountMinor()
	}
	if rest <= 0 {
		return b.Payment
	}
	view := proto.CloneOf(b.Payment)
	view.Outstanding = &onecabv1.Money{CurrencyCode: owed.GetCurrencyCode(), AmountMinor: rest}
	return view
}
