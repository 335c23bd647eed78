// Package money reads and writes amounts as people do. The API counts in the minor
// units of ISO 4217.
package money

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"regexp"
	"strings"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// UsualDecimals is how many decimals most currencies have.
const UsualDecimals = 2

// unusual holds the others. The table is our own because x/text/currency and browsers give the
// decimals in everyday use, which for the rupiah and others are not ISO's.
var unusual = map[string]int{
	"BIF": 0, "CLP": 0, "DJF": 0, "GNF": 0, "ISK": 0, "JPY": 0, "KMF": 0, "KRW": 0, "PYG": 0,
	"RWF": 0, "UGX": 0, "UYI": 0, "VND": 0, "VUV": 0, "XAF": 0, "XOF": 0, "XPF": 0,
	"BHD": 3, "IQD": 3, "JOD": 3, "KWD": 3, "LYD": 3, "OMR": 3, "TND": 3,
	"CLF": 4, "UYW": 4,
}

// UnusualDecimals returns the decimals of each currency that does not have the usual number.
func UnusualDecimals() map[string]int { return maps.Clone(unusual) }

// Decimals returns how many decimals a currency has.
func Decimals(code string) int {
	if decimals, ok := unusual[code]; ok {
		return decimals
	}
	return UsualDecimals
}

func scale(code string) *big.Rat { return new(big.Rat).SetFloat64(math.Pow10(Decimals(code))) }

var (
	codeText   = regexp.MustCompile(`^[A-Za-z]{3}$`)
	amountText = regexp.MustCompile(`^(\d{1,18}(?:\.\d{1,18})?) *([A-Za-z]{3})$`)
)

// ParseCode reads a currency code in any case.
func ParseCode(text string) (string, error) {
	if !codeText.MatchString(text) {
		return "", errors.New("must be three letters, such as USD")
	}
	return strings.ToUpper(text), nil
}

// Parse reads an amount such as "12.50 USD".
func Parse(text string) (*onecabv1.Money, error) {
	match := amountText.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return nil, errors.New("an amount is a number and a currency, such as 12.50USD")
	}
	code := strings.ToUpper(match[2])
	amount, _ := new(big.Rat).SetString(match[1])
	if amount.Mul(amount, scale(code)); !amount.IsInt() || !amount.Num().IsInt64() {
		return nil, fmt.Errorf("an amount in %s has at most %d decimals and 18 digits", code, Decimals(code))
	}
	return &onecabv1.Money{CurrencyCode: code, AmountMinor: amount.Num().Int64()}, nil
}

// Round returns the amount nearest to some major units.
func Round(major float64, code string) *onecabv1.Money {
	return &onecabv1.Money{CurrencyCode: code, AmountMinor: int64(math.Round(major * math.Pow10(Decimals(code))))}
}

// Format writes what Parse reads.
func Format(m *onecabv1.Money) string {
	code := m.GetCurrencyCode()
	return new(big.Rat).Quo(big.NewRat(m.GetAmountMinor(), 1), scale(code)).FloatString(Decimals(code)) + " " + code
}
