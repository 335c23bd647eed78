package sim

import (
	"context"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/payment"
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

func awaitsPayment(e ledger.Entry) bool { return !e.PayAt.IsZero() }

// pay does the work of payment.Worker, but now and then takes a step that is
// already under way, as two nodes may.
func (r *region) pay(t *task) {
	busy := map[booking.ID]bool{}
	for {
		t.await(forever, func() bool { return !r.w.leaping && slices.ContainsFunc(r.db.Entries, awaitsPayment) })
		now := r.clock()
		for _, b := range r.find(func(e ledger.Entry) bool { return awaitsPayment(e) && !e.PayAt.After(now) }) {
			if !busy[b.ID] || t.oneIn(10) {
				busy[b.ID] = true
				r.launch(func(t *task) {
					r.takeStep(t, b)
					delete(busy, b.ID)
				})
			}
		}
		t.sleep(t.between(50*ms, 400*ms))
	}
}

func (r *region) takeStep(t *task, b *booking.Booking) {
	unrecorded := true
	r.w.paying++
	defer func() { // a crash unwinds the task
		if r.w.paying--; unrecorded && !t.stopped {
			r.w.reached["payment step cut off before its record"]++
		}
	}()
	if slices.ContainsFunc(r.peers, func(peer *region) bool { return peer.owns(b.ID.City) }) {
		r.w.reached["payment in a split brain"]++
	}
	result, _ := payment.Step(context.Background(), line{r.w.bank, t, b.ID.String()}, b, r.Now())
	unrecorded = r.commit(t, &ledger.Pay{Asked: b, Result: result}) != nil
}

// leap moves every clock on, as if nothing could be paid for that long. No call is
// on its way meanwhile, to the provider or to book: each has a deadline.
func (w *world) leap(t *task, by time.Duration) {
	w.leaping = true
	t.sleep(ms) // for the steps that were launched to begin
	for w.paying > 0 || w.ordering > 0 {
		t.sleep(100 * ms)
	}
	w.tell("%v pass", by)
	w.leapt, w.leaping = w.leapt+by, false
	w.bank.lapseHolds()
	w.notify()
}

// closeBooks ends every ride, and lets the payments run their course.
func (w *world) closeBooks(t *task) {
	w.bank.faulty = false
	for open := true; open; t.sleep(200 * ms) {
		open = w.ordering > 0 || !w.atRest()
		for _, r := range w.regions {
			for _, b := range r.find(func(e ledger.Entry) bool { return e.Booking.IsOpen() && r.owns(e.Booking.ID.City) }) {
				step := ledger.Cancel(booking.Cancellation{Reason: booking.ByRider, Fee: w.price(b, fees)}, false)
				if b.Began {
					step = ledger.CloseReview(booking.Completed, w.price(b, fares), "")
				}
				open, _ = true, r.commit(t, &ledger.Change{ID: b.ID, Step: step})
			}
		}
	}
	unpaid := func() (found []*booking.Booking) {
		for _, r := range w.regions {
			found = append(found, r.find(awaitsPayment)...)
		}
		return found
	}
	paid := func() bool { return w.paying == 0 && w.atRest() && unpaid() == nil }
	// A failed step may back off for minutes, and one whose key is jammed for a day.
	for _, wait := range []time.Duration{10 * time.Minute, 10 * time.Minute, keyLifetime} {
		if t.await(8*second, paid) {
			return
		}
		for _, b := range unpaid() {
			if wait == keyLifetime && !w.bank.jammed[b.ID.String()] {
				w.violate("P5", "%v is stuck for no reason", version{b})
			}
		}
		w.leap(t, wait)
	}
	if !t.await(30*second, paid) {
		w.violate("P5", "payments did not come to rest")
	}
}
