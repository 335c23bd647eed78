package stripe

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

const (
	largestPage  = 100
	pagesPerFind = 5
	// nearby is how close to its step's first attempt, or its latest, an intent is most
	// likely to have been made.
	nearby = 10 * time.Second
	// maxScans unfinished searches are remembered, each for scanLife after its last page.
	maxScans = 4096
	scanLife = 30 * time.Minute
)

// scan is the unread part of a search, which the next Find goes on with.
type scan struct {
	customer string
	spans    []span
	cursor   string // the last intent read of the first span
	// ahead is how far the caller's clock was last seen to be ahead of Stripe's.
	ahead   time.Duration
	touched time.Time
}

// span is a range of creation times. One with no start reaches back as far as the
// search does, and one with no end to the present.
type span struct{ from, before time.Time }

// newScan plans a search. A customer's intents are few, and read as one span. The whole
// account's are read with the likeliest times first.
func newScan(q provider.Search, customer string, now time.Time) scan {
	if customer != "" {
		return scan{customer: customer, spans: []span{{}}}
	}
	early := q.Since.Add(-nearby)
	soon, late := q.Since.Add(nearby), now.Add(-nearby)
	if !late.After(soon) {
		return scan{spans: []span{{from: early}, {before: early}}}
	}
	return scan{spans: []span{{from: late}, {early, soon}, {soon, late}, {before: early}}}
}

// Find lists intents, since Stripe's search by metadata lags by up to an hour.
func (a *adapter) Find(ctx context.Context, q provider.Search, now time.Time) (_ provider.Intent, found bool, _ error) {
	s, resumed := a.scans.Get(q)
	if a.scans.Remove(q); !resumed || now.Sub(s.touched) > scanLife {
		s = newScan(q, q.Customer, now)
	}
	failure := provider.ErrUnfinished
	for range pagesPerFind {
		page, err := a.readPage(ctx, q, &s, now)
		if e, ok := errors.AsType[*apiError](err); ok && e.param == "customer" && s.customer != "" {
			s = newScan(q, "", now) // a deleted customer's intents remain
			continue
		}
		if err != nil {
			failure = err
			break
		}
		if i := slices.IndexFunc(page, func(pi *stripego.PaymentIntent) bool {
			return pi.Metadata[bookingIDKey] == q.BookingID && toIntent(pi).ChargeAtOnce == q.ChargeAtOnce
		}); i >= 0 {
			return toIntent(page[i]), true, nil
		}
		if len(s.spans) == 0 {
			return provider.Intent{}, false, nil
		}
	}
	s.touched = now
	a.scans.Add(q, s)
	return provider.Intent{}, false, failure
}

// readPage reads a scan's next page, and moves the scan past it.
func (a *adapter) readPage(ctx context.Context, q provider.Search, s *scan, now time.Time) ([]*stripego.PaymentIntent, error) {
	within := s.spans[0]
	created := &stripego.RangeQueryParams{GreaterThanOrEqual: within.from.Unix()}
	if within.from.IsZero() {
		created.GreaterThanOrEqual = max(q.Since.Add(-q.Margin-s.ahead).Unix(), 0)
	}
	if !within.before.IsZero() {
		created.LesserThan = within.before.Unix()
	}
	params := &stripego.PaymentIntentListParams{ListParams: stripego.ListParams{Limit: new(int64(largestPage))}, CreatedRange: created}
	if s.customer != "" {
		params.Customer = &s.customer
	}
	if s.cursor != "" {
		params.StartingAfter = &s.cursor
	}
	list, err := call(ctx, a.list, func(ctx context.Context) (*stripego.V1List[*stripego.PaymentIntent], error) {
		list := a.client.V1PaymentIntents.List(ctx, params)
		return list, list.Err()
	})
	if err != nil {
		return nil, err
	}
	if answered, err := http.ParseTime(list.LastResponse().Header.Get("Date")); err == nil {
		s.ahead = max(now.Sub(answered), 0)
	}
	switch page := list.Data(); {
	case !list.Meta().HasMore:
		s.spans, s.cursor = s.spans[1:], ""
	case len(page) == 0:
		return nil, errUnreadable
	default:
		s.cursor = page[len(page)-1].ID
	}
	return list.Data(), nil
}
