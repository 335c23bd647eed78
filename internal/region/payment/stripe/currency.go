package stripe

import (
	"math"
	"strings"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Why an amount cannot be sent, in the words that Stripe's own refusal would get.
const (
	tooSmall        = string(stripego.ErrorCodeAmountTooSmall)
	tooLarge        = string(stripego.ErrorCodeAmountTooLarge)
	invalidCurrency = "invalid_currency"
)

// increment is the smallest amount by which Stripe's charges in a currency can differ, in ISO
// 4217 minor units and in Stripe's units.
type increment struct{ iso, stripe int64 }

func incrementOf(currency string) increment {
	switch currency {
	case "ISK", "UGX": // no decimals, but Stripe still wants two zeros
		return increment{iso: 1, stripe: 100}
	case "MGA": // two decimals, of which Stripe has none
		return increment{iso: 100, stripe: 1}
	case "BHD", "JOD", "KWD", "OMR", "TND": // three decimals, the last of them zero
		return increment{iso: 10, stripe: 10}
	}
	return increment{iso: 1, stripe: 1} // two decimals for both, or none for both
}

// toStripe converts an amount, rounding down so that nobody pays more than was
// asked, or says why it is refused.
func toStripe(m *onecabv1.Money) (amount int64, refused string) {
	currency := strings.ToUpper(m.GetCurrencyCode())
	switch currency {
	case "", "CLF", "IQD", "LYD", "UYI", "UYW":
		// Not of two decimals, and Stripe documents no exponent: a guess could overcharge.
		return 0, invalidCurrency
	}
	s := incrementOf(currency)
	steps := m.GetAmountMinor() / s.iso
	switch {
	case steps <= 0:
		return 0, tooSmall
	case steps > math.MaxInt64/s.stripe:
		return 0, tooLarge
	}
	return steps * s.stripe, ""
}

// fromStripe cannot overflow: Stripe's amounts have twelve digits at most.
func fromStripe(amount int64, currency string) *onecabv1.Money {
	currency = strings.ToUpper(currency)
	s := incrementOf(currency)
	return &onecabv1.Money{CurrencyCode: currency, AmountMinor: amount / s.stripe * s.iso}
}
