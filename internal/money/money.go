// Package money reads and writes amounts as people do. The API counts in the minor
// units of ISO 4217.
package money

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Decimals returns how many decimals a currency has. Package x/text/currency has
// the ones in everyday use, which for the rupiah and others are not ISO's.
func Decimals(code string) int {
	switch code {
	case "BIF", "CLP", "DJF", "GNF", "ISK", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX", "UYI", "VND", "VUV", "XAF", "XOF", "XPF":
		return 0
	case "BHD", "IQD", "JOD", "KWD", "LYD", "OMR", "TND":
		return 3
	case "CLF", "UYW":
		return 4
	default:
		return 2
	}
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
