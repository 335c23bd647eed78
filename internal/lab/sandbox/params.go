package sandbox

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"golang.org/x/text/currency"
)

// Stripe's bounds vary with the currency and the account. These are the US dollar's.
const minAmount, maxAmount = 50, 99_999_999

// multiples has the currencies in which not every amount can be charged.
var multiples = map[string]int64{"isk": 100, "ugx": 100, "bhd": 10, "jod": 10, "kwd": 10, "omr": 10, "tnd": 10}

// params reads a request's parameters, and keeps the first reason to refuse them.
type params struct {
	form    url.Values
	refusal *reply
}

func (p *params) refuse(code, name, message string) {
	if p.refusal == nil {
		p.refusal = new(invalid(code, name, message))
	}
}

// allow refuses all other parameters, so that a test cannot take an ignored one for a
// supported one.
func (p *params) allow(names ...string) {
	for name := range p.form {
		if !slices.Contains(names, name) {
			p.refuse("parameter_unknown", name, "The sandbox does not know this parameter.")
		}
	}
}

func (p *params) require(names ...string) {
	for _, name := range names {
		if p.form.Get(name) == "" {
			p.refuse("parameter_missing", name, "This parameter is required.")
		}
	}
}

func (p *params) flag(name string) bool { return p.form.Get(name) == "true" }

func (p *params) integer(name string, absent int64) int64 {
	if !p.form.Has(name) {
		return absent
	}
	n, err := strconv.ParseInt(p.form.Get(name), 10, 64)
	if err != nil {
		p.refuse("parameter_invalid_integer", name, "This parameter must be an integer.")
	}
	return n
}

func (p *params) checkCurrency(code string) {
	if _, err := currency.ParseISO(code); err != nil {
		p.refuse("", "currency", "This currency is not supported.")
	}
}

// amount reads an amount that can be charged, or 0 if there is none.
func (p *params) amount(name, currencyCode string, most int64) int64 {
	if !p.form.Has(name) {
		return 0
	}
	n := p.integer(name, 0)
	switch multiple := max(multiples[currencyCode], 1); {
	case n < minAmount:
		p.refuse("amount_too_small", name, fmt.Sprintf("The amount must be at least %d.", minAmount))
	case n > most:
		p.refuse("amount_too_large", name, fmt.Sprintf("The amount must be at most %d.", most))
	case n%multiple != 0:
		p.refuse("", name, fmt.Sprintf("The amount must be a multiple of %d.", multiple))
	}
	return n
}
