package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var heldAtProvider = &onecabv1.Payment{State: booking.Held, ProviderId: "pi"}

func (r *region) bookByCard(method string) *booking.Booking {
	r.t.Helper()
	card := &onecabv1.Card{PaymentMethod: method, HoldAmount: &onecabv1.Money{CurrencyCode: "EUR", AmountMinor: 1200}}
	c := &ledger.Book{Order: booking.NewOrder("ayr", &booking.Request{RiderId: "rider", IdempotencyKey: "key", VehicleType: "cab", Card: card}, 0)}
	r.do(c)
	return c.Result
}

func TestAStepOfUnknownOutcomeBacksOff(t *testing.T) {
	east, _, _ := regions(t)
	b := east.bookByCard("visa")
	require.Equal(t, noon, east.Entry(b.ID).PayAt)
	for _, c := range []struct{ after, wait time.Duration }{{0, 500 * time.Millisecond}, {time.Minute, 15 * time.Second}, {time.Hour, 5 * time.Minute}} {
		east.clock = c.after
		east.do(&ledger.Pay{Asked: b})
		assert.Equal(t, noon.Add(c.after+c.wait), east.Entry(b.ID).PayAt)
	}
	east.do(&ledger.Pay{Asked: b, Result: heldAtProvider})
	assert.Zero(t, east.Entry(b.ID).PayAt)
}

func TestAHoldThatLandsAfterACancelIsDueToBeVoided(t *testing.T) {
	east, _, _ := regions(t)
	b := east.bookByCard("visa")
	east.change(b.ID, callOff)
	east.do(&ledger.Pay{Asked: b, Result: heldAtProvider})
	east.do(&ledger.Pay{Asked: b}) // another node's attempt at the hold, which must not delay the void
	next, _ := east.get(b.ID).NextPayment()
	assert.Equal(t, booking.Void, next)
	assert.Equal(t, noon, east.Entry(b.ID).PayAt)
}

func TestARefusalOfOneCardIsNotRecordedAgainstAnother(t *testing.T) {
	east, west, _ := regions(t)
	west.do(&ledger.TakeCity{City: "ayr"})
	east.bookByCard("visa")
	asked := west.bookByCard("invalid")
	settle(west, east)
	require.Equal(t, "visa", west.get(asked.ID).Card().GetPaymentMethod())

	refusal := &ledger.Pay{Asked: asked, Result: &onecabv1.Payment{State: booking.PaymentDeclined}}
	west.do(refusal)
	assert.Equal(t, booking.Matching, west.get(asked.ID).State)
	assert.NotZero(t, west.Entry(asked.ID).PayAt)
	assert.True(t, ledger.Fenced(east.try(refusal)))
}
