package booking

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func cardRequest() *Request {
	r := request("k")
	r.Card, r.Metadata = &onecabv1.Card{Customer: "c", PaymentMethod: "pm"}, map[string]string{"a": "1", "b": "2"}
	return r
}

// Fingerprints are stored, so a change would turn retries into refusals.
func TestFingerprintIsStable(t *testing.T) {
	assert.Equal(t, Fingerprint(0xedd8de4a037b1dd6), FingerprintOf(cardRequest()))
}

func TestFingerprintTellsRequestsApart(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*Request)
		same bool
	}{
		"negative zero":  {func(r *Request) { r.Pickup.Longitude = new(math.Copysign(0, -1)) }, true},
		"onPartition":    {func(r *Request) { r.OnPartition = 2 }, true},
		"pickup":         {func(r *Request) { r.Pickup.Latitude = new(51.500001) }, false},
		"the way back":   {func(r *Request) { r.Pickup, r.Dropoff = r.Dropoff, r.Pickup }, false},
		"vehicle type":   {func(r *Request) { r.VehicleType = "van" }, false},
		"fare":           {func(r *Request) { r.EstimatedFare.AmountMinor++ }, false},
		"currency":       {func(r *Request) { r.EstimatedFare.CurrencyCode = "USD" }, false},
		"hold":           {func(r *Request) { r.Card.HoldAmount = euros(1200) }, false},
		"shifted text":   {func(r *Request) { r.Card.Customer, r.Card.PaymentMethod = "cp", "m" }, false},
		"metadata value": {func(r *Request) { r.Metadata["a"] = "2" }, false},
	} {
		edited := cardRequest()
		c.edit(edited)
		assert.Equal(t, c.same, FingerprintOf(edited) == FingerprintOf(cardRequest()), name)
	}
}

func TestHoldDefaultsToTheEstimatePlusAMargin(t *testing.T) {
	r := cardRequest()
	r.EstimatedFare = euros(1001)
	b := NewOrder("ayr", r, 20).Book(Stamp{Time: noon, Epoch: 101}, limits)
	assert.EqualValues(t, 1202, b.Request.GetCard().GetHoldAmount().GetAmountMinor(), "rounded up")
	assert.Equal(t, onecabv1.PaymentState_PAYMENT_STATE_HOLD_REQUESTED, b.Payment.GetState())
	assert.True(t, NewOrder("ayr", r, 50).Retries(b), "a new margin makes no new request")
	assert.Nil(t, r.GetCard().GetHoldAmount(), "the caller's request is left alone")
}
