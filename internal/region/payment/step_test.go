package payment_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/internal/region/payment/stripe"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	dayAndMore = sandbox.KeyLifetime + time.Hour
	// unsendable is a currency that the adapter refuses without a call.
	unsendable = "CLF"
)

// desk takes steps against the sandbox, on a clock that stands still until it is moved.
type desk struct {
	*testing.T
	box      *sandbox.Sandbox
	provider provider.Provider
	now      time.Time
}

func newDesk(t *testing.T) *desk {
	noon := time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	box, err := sandbox.New(sandbox.Options{Now: func() time.Time { return noon }})
	require.NoError(t, err)
	server := httptest.NewServer(box)
	t.Cleanup(server.Close)
	return &desk{t, box, stripe.New(server.URL, "sk_test_sandbox", 1e6), noon}
}

func (d *desk) wait(span time.Duration) {
	d.now = d.now.Add(span)
	d.box.Advance(span)
}

func (d *desk) stamp() booking.Stamp { return booking.Stamp{Time: d.now, Epoch: 101} }

func (d *desk) bookIn(currency, card string) *booking.Booking {
	hold := &onecabv1.Money{CurrencyCode: currency, AmountMinor: 1200}
	request := &booking.Request{RiderId: "rider", IdempotencyKey: "key", Card: &onecabv1.Card{PaymentMethod: card, HoldAmount: hold}}
	return booking.NewOrder("ayr", request, 0).Book(d.stamp(), booking.DefaultLimits)
}

func (d *desk) book() *booking.Booking { return d.bookIn("USD", sandbox.CardVisa) }

func completed(b *booking.Booking, cents int64) *booking.Booking {
	ended := *b
	ended.State, ended.FinalFare = booking.Completed, &onecabv1.Money{CurrencyCode: "USD", AmountMinor: cents}
	return &ended
}

// take takes the next step, and records it. To drop the result is to crash before the record.
func (d *desk) take(b *booking.Booking) *booking.Booking {
	d.Helper()
	result, err := payment.Step(d.Context(), d.provider, b, d.now)
	require.NoError(d, err)
	return b.Paid(d.stamp(), b.Payment.GetState(), result)
}

// fail takes the next step under a fault, which must leave its outcome unknown.
func (d *desk) fail(b *booking.Booking, fault sandbox.Fault) {
	d.Helper()
	d.box.SetFaults(func(sandbox.Call) sandbox.Fault { return fault })
	defer d.box.SetFaults(nil)
	_, err := payment.Step(d.Context(), d.provider, b, d.now)
	require.Error(d, err)
}

func TestLateSteps(t *testing.T) {
	for _, c := range []struct {
		name   string
		story  func(*desk) *booking.Booking // up to the steps that are left to take
		state  booking.PaymentState
		ledger []string
	}{
		{"a hold whose key is forgotten is found", func(d *desk) *booking.Booking {
			b := d.book()
			d.take(b)
			d.wait(dayAndMore)
			return b
		}, booking.Held, []string{"requires_capture 0"}},
		{"a hold that was never made is not made a day late", func(d *desk) *booking.Booking {
			defer d.wait(dayAndMore)
			return d.book()
		}, booking.Voided, nil},
		{"a hold behind a stored 500 is found", func(d *desk) *booking.Booking {
			b := d.book()
			d.fail(b, sandbox.Fault{FailAfter: true})
			d.wait(5 * time.Second)
			return b
		}, booking.Held, []string{"requires_capture 0"}},
		{"a capture whose key is forgotten is read back", func(d *desk) *booking.Booking {
			b := completed(d.take(d.book()), 900)
			d.take(b)
			d.wait(dayAndMore)
			return b
		}, booking.Captured, []string{"succeeded 900"}},
		{"a capture that a stored 500 blocks goes through once that is forgotten", func(d *desk) *booking.Booking {
			b := completed(d.take(d.book()), 900)
			d.fail(b, sandbox.Fault{FailBefore: true})
			d.fail(b, sandbox.Fault{})
			d.wait(dayAndMore)
			return b
		}, booking.Captured, []string{"succeeded 900"}},
		{"a void finds the other side's capture", func(d *desk) *booking.Booking {
			b := d.take(d.book())
			d.take(completed(b, 900))
			d.wait(dayAndMore)
			return completed(b, 0)
		}, booking.Captured, []string{"succeeded 900"}},
		{"a charge whose key is forgotten is found", func(d *desk) *booking.Booking {
			b := completed(d.take(d.book()), 1500)
			d.wait(sandbox.HoldLifetime)
			b = d.take(b)
			d.take(b)
			d.wait(dayAndMore)
			return b
		}, booking.Captured, []string{"canceled 0", "succeeded 1500"}},
		{"a fare too small to capture leaves nothing held", func(d *desk) *booking.Booking {
			return completed(d.take(d.book()), 10)
		}, booking.PaymentDeclined, []string{"canceled 0"}},
		{"the hold that the other side made hours before is shared", func(d *desk) *booking.Booking {
			d.take(d.book())
			d.wait(20 * time.Hour)
			return d.bookIn("USD", sandbox.CardDeclined)
		}, booking.Held, []string{"requires_capture 0"}},
		{"the other side's decline is not ours", func(d *desk) *booking.Booking {
			d.take(d.bookIn("USD", sandbox.CardDeclined))
			return completed(d.book(), 900)
		}, booking.Captured, []string{"requires_payment_method 0", "succeeded 900"}},
		{"nor is it once its key is forgotten", func(d *desk) *booking.Booking {
			d.take(d.bookIn("USD", sandbox.CardDeclined))
			b := completed(d.book(), 900)
			d.wait(dayAndMore)
			return b
		}, booking.Captured, []string{"requires_payment_method 0", "succeeded 900"}},
		{"a refusal with no intent does not hide the hold of a lost fork", func(d *desk) *booking.Booking {
			loser := d.book()
			d.take(loser)
			winner := completed(d.bookIn(unsendable, sandbox.CardVisa), 0)
			return booking.Merge(d.stamp(), booking.DefaultLimits, winner, loser).Result
		}, booking.Voided, []string{"canceled 0"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDesk(t)
			b := c.story(d)
			for b.NeedsPayment() {
				b = d.take(b)
			}
			var ledger []string
			for _, in := range d.box.Intents() {
				ledger = append(ledger, fmt.Sprint(in.Status, " ", in.AmountReceived))
			}
			assert.Equal(t, c.state, b.Payment.GetState())
			assert.Equal(t, c.ledger, ledger)
		})
	}
}
