package cli

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/currency"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// parsedFlag adds a flag whose text parse turns into a value.
func parsedFlag[T any](cmd *cobra.Command, into *T, parse func(string) (T, error), name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*into, err = parse(text)
		return err
	})
}

func parsePoint(text string) (*onecabv1.Point, error) {
	first, second, _ := strings.Cut(text, ",")
	latitude, err1 := strconv.ParseFloat(strings.TrimSpace(first), 64)
	longitude, err2 := strconv.ParseFloat(strings.TrimSpace(second), 64)
	if err1 != nil || err2 != nil {
		return nil, errors.New("a point is LATITUDE,LONGITUDE, such as 19.076,72.878")
	}
	return client.Point(latitude, longitude), nil
}

func formatPoint(p *onecabv1.Point) string {
	return fmt.Sprintf("%.5f,%.5f", p.GetLatitude(), p.GetLongitude())
}

// minorPerMajor returns how many of a currency's smallest unit make one, and how
// many decimals that is.
func minorPerMajor(unit currency.Unit) (*big.Rat, int) {
	decimals, _ := currency.Standard.Rounding(unit)
	return new(big.Rat).SetFloat64(math.Pow10(decimals)), decimals
}

var moneyText = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([A-Za-z]{3})$`)

func parseMoney(text string) (*onecabv1.Money, error) {
	match := moneyText.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return nil, errors.New("an amount is a number and a currency, such as 12.50USD")
	}
	unit, err := currency.ParseISO(match[2])
	if err != nil {
		return nil, fmt.Errorf("%s is no currency", match[2])
	}
	scale, decimals := minorPerMajor(unit)
	amount, _ := new(big.Rat).SetString(match[1])
	if amount.Mul(amount, scale); !amount.IsInt() || !amount.Num().IsInt64() {
		return nil, fmt.Errorf("an amount in %s has at most %d decimals and 18 digits", unit, decimals)
	}
	return &onecabv1.Money{CurrencyCode: unit.String(), AmountMinor: amount.Num().Int64()}, nil
}

func formatMoney(m *onecabv1.Money) string {
	unit, _ := currency.ParseISO(m.GetCurrencyCode()) // an unknown one has two decimals
	scale, decimals := minorPerMajor(unit)
	return new(big.Rat).Quo(big.NewRat(m.GetAmountMinor(), 1), scale).FloatString(decimals) + " " + m.GetCurrencyCode()
}

// parseEnum reads a value of a protobuf enum by its short name, in any case.
func parseEnum[E ~int32](values map[string]int32, prefix string, allowed ...string) func(string) (E, error) {
	return func(text string) (E, error) {
		if name := strings.ToLower(strings.ReplaceAll(text, "_", "-")); slices.Contains(allowed, name) {
			return E(values[prefix+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))]), nil
		}
		return 0, fmt.Errorf("it must be one of %s", strings.Join(allowed, ", "))
	}
}

// words turns the name of an enum's value into words.
func words(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}
