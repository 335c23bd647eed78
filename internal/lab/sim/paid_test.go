package sim

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// paid holds every booking against the provider's ledger, once all rides have ended.
func (c *checker) paid() {
	for _, h := range c.histories {
		final := h.latest
		var holds, charges []*intent
		for _, in := range c.bank.intentsOf(final.ID.String()) {
			if !in.ChargeAtOnce && in.Status != provider.Declined {
				holds = append(holds, in)
			}
			if in.Status == provider.Captured {
				charges = append(charges, in)
			}
		}
		broken := func(what string) { c.violate("P5", "%s: %v, with %v and %v", what, version{final}, holds, charges) }
		switch payment := final.Payment; {
		case len(holds) > 1:
			broken("two holds")
		case len(charges) > 1:
			broken("two charges")
		case !h.lostAt.IsZero(): // what was paid for a lost write is left to the provider
		case len(holds) == 1 && holds[0].Status == provider.Held:
			broken("a hold is left open")
		case payment.GetState() == booking.HoldRequested, payment.GetState() == booking.Held:
			broken("the payment is unfinished")
		case len(charges) == 0 && payment.GetState() == booking.Captured:
			broken("the provider lacks the charge")
		case len(charges) == 0 && final.State == booking.Completed && owed(final) != nil && final.Request.GetCard().GetPaymentMethod() == goodCard && !c.chargeDeclined(final):
			broken("a good card was not charged")
		case len(charges) == 0:
		case !slices.ContainsFunc(h.writes, func(w write) bool { return justifies(w.Booking, charges[0].Captured) }):
			broken("nobody asked for the charge")
		case charges[0].ChargeAtOnce && (owed(final) == nil || final.Request.GetCard().GetPaymentMethod() == invalidCard):
			// A known limit: both sides completed the ride, and the winner has no charge
			// of its own to make, by which it would learn of the loser's.
		case payment.GetProviderId() != charges[0].ID || !proto.Equal(payment.GetCaptured(), charges[0].Captured):
			broken("the booking lacks the charge")
		}
		c.accounted(final)
		c.ranked(h)
	}
}

// ranked checks that a backend which keeps the highest revision keeps its accounts
// by the latest tenure, and by a version rather than by any that it covers.
func (c *checker) ranked(h *history) {
	for _, a := range h.writes {
		for _, b := range h.writes {
			later := !covers(b.Booking, a.Booking) && (a.Change.Epoch > b.Change.Epoch || covers(a.Booking, b.Booking))
			if later && !a.forgotten && !b.forgotten && a.View().GetRevision() <= b.View().GetRevision() {
				c.violate("revisions", "%v is at %d, not above %v at %d", version{a.Booking}, a.Revision(), version{b.Booking}, b.Revision())
			}
		}
	}
}

// accounted checks that what was not charged is shown as outstanding.
func (c *checker) accounted(b *booking.Booking) {
	rest, view := owed(b).GetAmountMinor(), b.View().GetPayment()
	if view.GetCaptured().GetCurrencyCode() == owed(b).GetCurrencyCode() {
		rest = max(rest-view.GetCaptured().GetAmountMinor(), 0)
	}
	if view.GetOutstanding().GetAmountMinor() != rest {
		c.violate("P5", "%v shows %v as outstanding, not %d", version{b}, sum{view.GetOutstanding()}, rest)
	}
	if b.State == booking.Cancelled && view.GetCaptured() != nil {
		c.reached["captured fee"]++
	}
}

// chargeDeclined reports whether the booking's one charge was tried, on the other
// side of a fork and with a card that was declined.
func (c *checker) chargeDeclined(b *booking.Booking) bool {
	return slices.ContainsFunc(c.bank.intentsOf(b.ID.String()), func(in *intent) bool { return in.ChargeAtOnce })
}

// owed returns what a version has its rider pay by card, or nil.
func owed(b *booking.Booking) *onecabv1.Money {
	if amount := cmp.Or(b.FinalFare, b.Cancellation.Fee); b.Request.GetCard() != nil && amount.GetAmountMinor() > 0 {
		return amount
	}
	return nil
}

func justifies(b *booking.Booking, charge *onecabv1.Money) bool {
	return owed(b).GetCurrencyCode() == charge.GetCurrencyCode() && owed(b).GetAmountMinor() >= charge.GetAmountMinor()
}
