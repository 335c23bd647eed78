package sandbox

import (
	"math"
	"net/http"
	"slices"
	"sort"
	"time"
)

const defaultPage, largestPage = 10, 100

// list finds a page by bisection, so its cost does not grow with the ledger.
func (l *ledger) list(r request, now time.Time) (*Intent, reply) {
	p := params{form: r.form}
	p.allow("limit", "starting_after", "customer", "created", "created[gt]", "created[gte]", "created[lt]", "created[lte]")
	limit := int(min(p.integer("limit", defaultPage), largestPage))
	if limit < 1 {
		p.refuse("parameter_invalid_integer", "limit", "The limit must be at least 1.")
	}
	var (
		after  = p.integer("created[gt]", math.MinInt64)
		from   = max(p.integer("created[gte]", math.MinInt64), p.integer("created", math.MinInt64))
		to     = min(p.integer("created[lte]", math.MaxInt64), p.integer("created", math.MaxInt64))
		before = p.integer("created[lt]", math.MaxInt64)
	)
	if p.refusal != nil {
		return nil, *p.refusal
	}

	matches := l.all
	if customer := r.form.Get("customer"); customer != "" {
		matches = l.byCustomer[customer]
	}
	first := func(is func(*Intent) bool) int {
		return sort.Search(len(matches), func(i int) bool { return is(matches[i]) })
	}
	matches = matches[first(func(i *Intent) bool { return i.Created.Unix() > after && i.Created.Unix() >= from }):]
	matches = matches[:first(func(i *Intent) bool { return i.Created.Unix() > to || i.Created.Unix() >= before })]
	if id := r.form.Get("starting_after"); id != "" {
		cursor := l.byID[id]
		if cursor == nil {
			return nil, missing(http.StatusBadRequest, "starting_after")
		}
		matches = matches[:first(func(i *Intent) bool { return i.serial >= cursor.serial })]
	}

	page := wireList{Object: "list", URL: "/v1/payment_intents", HasMore: len(matches) > limit, Data: []*wireIntent{}}
	for _, intent := range slices.Backward(matches[max(len(matches)-limit, 0):]) {
		page.Data = append(page.Data, intent.at(now).wire())
	}
	return nil, success(page)
}
