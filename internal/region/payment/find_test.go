package payment_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/payment/provider"
)

// crowd is more intents than one step may page through.
const crowd = 700

// busy makes other riders' intents, one a second.
func (d *desk) busy() {
	for range crowd {
		d.wait(time.Second)
		req := httptest.NewRequestWithContext(d.Context(), http.MethodPost, "/v1/payment_intents",
			strings.NewReader("amount=100&currency=usd&customer=cus_other&payment_method="+sandbox.CardVisa))
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		d.box.ServeHTTP(httptest.NewRecorder(), req)
	}
}

func (d *desk) bookAs(customer string) *booking.Booking {
	b := d.book()
	b.Request.Card.Customer = customer
	return b
}

func (d *desk) lists() int { return d.box.Traffic(sandbox.List).Admitted }

func TestTheLookForAnIntentIsBounded(t *testing.T) {
	stored500 := func(customer string) func(*desk) *booking.Booking {
		return func(d *desk) *booking.Booking {
			b := d.bookAs(customer)
			d.fail(b, sandbox.Fault{FailAfter: true})
			d.busy()
			return b
		}
	}
	for _, c := range []struct {
		name      string
		story     func(*desk) *booking.Booking
		state     booking.PaymentState
		own       int // intents
		mostLists int
	}{
		{"a stored 500", stored500("cus_1"), booking.Held, 1, 1},
		{"a stored 500, with no customer", stored500(""), booking.Held, 1, 2},
		{"a lost reply, which the key brings back", func(d *desk) *booking.Booking {
			b := d.book()
			d.wait(time.Minute)
			d.fail(b, sandbox.Fault{DropReply: true})
			return b
		}, booking.Held, 1, 0},
		{"a hold that was never made", func(d *desk) *booking.Booking {
			b := d.bookAs("cus_1")
			d.busy()
			d.wait(dayAndMore)
			return b
		}, booking.Voided, 0, 1},
		{"a charge soon after the hold lapsed", func(d *desk) *booking.Booking {
			b := completed(d.take(d.book()), 900)
			d.busy()
			d.wait(sandbox.HoldLifetime)
			return b
		}, booking.Captured, 2, 0},
		{"a charge that is days late", func(d *desk) *booking.Booking {
			b := completed(d.take(d.bookAs("cus_1")), 900)
			d.wait(sandbox.HoldLifetime)
			d.busy()
			d.wait(dayAndMore)
			return b
		}, booking.Captured, 2, 1},
		{"a hold deep in the account, with no customer", func(d *desk) *booking.Booking {
			b := d.book()
			d.wait(time.Minute)
			d.take(b)
			d.busy()
			d.wait(dayAndMore)
			return b
		}, booking.Held, 1, crowd/100 + 3},
		{"a hold of a region whose clock is hours fast", func(d *desk) *booking.Booking {
			d.now = d.now.Add(3 * time.Hour)
			b := d.book()
			d.take(b)
			d.wait(dayAndMore)
			return b
		}, booking.Held, 1, 4},
		{"the other side's hold, for another customer", func(d *desk) *booking.Booking {
			d.take(d.bookAs("cus_2"))
			d.wait(time.Hour)
			return d.bookAs("cus_1")
		}, booking.Held, 1, 3},
		{"the same once its key is forgotten", func(d *desk) *booking.Booking {
			loser := d.bookAs("cus_2")
			d.take(loser)
			winner := completed(d.bookAs("cus_1"), 0)
			d.wait(dayAndMore)
			return booking.Merge(d.stamp(), booking.DefaultLimits, winner, loser).Result
		}, booking.Voided, 1, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			b := c.story(d)
			for b.NeedsPayment() {
				before := d.lists()
				result, err := payment.Step(t.Context(), d.provider, b, d.now)
				require.LessOrEqual(t, d.lists(), min(before+5, c.mostLists))
				if !errors.Is(err, provider.ErrUnfinished) {
					require.NoError(t, err)
					b = b.Paid(d.stamp(), b.Payment.GetState(), result)
				}
			}
			var own []string
			for _, in := range d.box.Intents() {
				if in.BookingID != "" {
					own = append(own, in.ID)
				}
			}
			require.Equal(t, c.state, b.Payment.GetState())
			require.Len(t, own, c.own)
			require.Equal(t, c.own > 0, b.Payment.GetProviderId() != "")
		})
	}
}

func TestAFailedLookIsNotTakenForNone(t *testing.T) {
	d := newDesk(t)
	b := d.bookAs("cus_1")
	d.take(b)
	d.wait(dayAndMore)
	d.fail(b, sandbox.Fault{Unavailable: true})
	require.Equal(t, booking.Held, d.take(b).Payment.GetState())
}

func TestAThrottledStepMakesNoOtherCall(t *testing.T) {
	d := newDesk(t)
	waiting := d.book()
	held := d.take(waiting)
	d.wait(time.Minute)
	var calls []string
	d.box.SetFaults(func(call sandbox.Call) sandbox.Fault {
		calls = append(calls, fmt.Sprint(call.Op))
		return sandbox.Fault{RateLimited: true}
	})
	for _, b := range []*booking.Booking{waiting, completed(held, 900), completed(held, 0)} {
		_, err := payment.Step(t.Context(), d.provider, b, d.now)
		require.ErrorIs(t, err, provider.ErrThrottled)
	}
	require.Equal(t, []string{"authorize", "capture", "void"}, calls)
}
