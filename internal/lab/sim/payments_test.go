package sim

import (
	"context"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// terms are how a request offers to pay. The zero value pays elsewhere.
type terms struct {
	card, currency string
	hold           int64
}

var allTerms = []terms{
	{}, {}, {},
	{goodCard, "EUR", 1200}, {goodCard, "EUR", 1200}, {goodCard, "EUR", 1200}, {goodCard, "EUR", 2000}, {goodCard, "JPY", 1200},
	{declinedCard, "EUR", 1200}, {invalidCard, "EUR", 1200},
}

// The amounts include none, one too small to capture, and one above most holds.
var (
	fares = []int64{0, leastCapture - 1, 900, 900, 1500}
	fees  = []int64{0, 0, 300}
)

func (m terms) asCard() *onecabv1.Card {
	if m.card == "" {
		return nil
	}
	return &onecabv1.Card{PaymentMethod: m.card, HoldAmount: &onecabv1.Money{CurrencyCode: m.currency, AmountMinor: m.hold}}
}

// price draws a fare or a fee for a booking.
func (w *world) price(b *booking.Booking, from []int64) *onecabv1.Money {
	hold := b.Request.GetCard().GetHoldAmount()
	if hold == nil {
		return nil
	}
	return &onecabv1.Money{CurrencyCode: hold.GetCurrencyCode(), AmountMinor: pick(w.loop, from)}
}

func awaitsPayment(e *ledger.Entry) bool { return !e.PayAt.IsZero() }

// paymentQueue counts the steps that a node's worker begins, and gives it none before a leap.
type paymentQueue struct {
	storage.Queues
	node *node
}

func (q paymentQueue) PaymentsDue(ctx context.Context, want storage.DuePayments) ([]ledger.Entry, error) {
	w := q.node.w
	due, err := q.Queues.PaymentsDue(ctx, want)
	if w.leaping || err != nil {
		return nil, err
	}
	for _, e := range due {
		if slices.ContainsFunc(q.node.region.peers, func(peer *region) bool { return peer.owns(e.Booking.ID.City) }) {
			w.reached["payment in a split brain"]++
		}
	}
	q.node.paying += len(due)
	return due, nil
}

func (n *node) PaymentStep(context.Context, string, string) { n.paying-- }

// paying reports whether a step is under way, or a call has yet to land.
func (w *world) paying() bool {
	return w.landing > 0 || slices.ContainsFunc(w.regions, func(r *region) bool {
		return slices.ContainsFunc(r.nodes, func(n *node) bool { return n.paying > 0 })
	})
}

// leap moves every clock on, as if nothing could be paid for that long. No call is
// on its way meanwhile, to the provider or to book: each has a deadline.
func (w *world) leap(by time.Duration) {
	w.leaping = true
	w.await(forever, func() bool { return !w.paying() && w.ordering == 0 })
	w.tell("%v pass", by)
	w.leapt, w.leaping = w.leapt+by, false
	w.bank.lapseHolds()
}

// closeBooks ends every ride, and lets the payments run their course.
func (w *world) closeBooks() {
	w.bank.faulty = false
	for open := true; open; w.sleep(200 * ms) {
		open = w.ordering > 0 || !w.atRest()
		for _, r := range w.living() {
			for _, b := range r.find(func(e *ledger.Entry) bool { return e.Booking.IsOpen() && r.owns(e.Booking.ID.City) }) {
				step := ledger.Cancel(booking.Cancellation{Reason: booking.ByRider, Fee: w.price(b, fees)}, false)
				if b.Began {
					step = ledger.CloseReview(booking.Completed, w.price(b, fares), "")
				}
				open, _ = true, r.commit(&ledger.ChangeBooking{ID: b.ID, Step: step})
			}
		}
	}
	unpaid := func() (found []*booking.Booking) {
		for _, r := range w.living() {
			found = append(found, r.find(awaitsPayment)...)
		}
		return found
	}
	paid := func() bool { return !w.paying() && w.atRest() && unpaid() == nil }
	// A failed step may back off for minutes, and one whose key is jammed for a day.
	for _, wait := range []time.Duration{10 * time.Minute, 10 * time.Minute, keyLifetime} {
		if w.await(8*second, paid) {
			return
		}
		for _, b := range unpaid() {
			if wait == keyLifetime && !w.bank.jammed[b.ID.String()] {
				w.violate("P5", "%v is stuck for no reason", version{b})
			}
		}
		w.leap(wait)
	}
	if !w.await(30*second, paid) {
		w.violate("P5", "payments did not come to rest")
	}
}
