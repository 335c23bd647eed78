// Package check judges a drill's history against onecab's promises. It knows
// nothing of how onecab decides: it sees only what callers were told, what the
// regions hold in the end, and what the payment provider holds.
package check

import (
	"fmt"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// Verdict is how a drill, or one promise, came out.
type Verdict string

// The verdicts. Only Pass is a success.
const (
	Pass         Verdict = "PASS"
	Fail         Verdict = "FAIL"
	Inconclusive Verdict = "INCONCLUSIVE"
	// Unchecked is for the promise about payment, when no ride was paid by card.
	Unchecked Verdict = "UNCHECKED"
)

// Result is the judgement of one history.
type Result struct {
	Verdict      Verdict       `json:"verdict"`
	Promises     []*Promise    `json:"promises"`
	Expectations []Expectation `json:"expectations"`
	// Doubts are the reasons why the drill proves less than it set out to.
	Doubts []string `json:"doubts"`
	Figures
}

// Promise is the judgement of one promise.
type Promise struct {
	ID      string  `json:"id"`
	Text    string  `json:"text"`
	Verdict Verdict `json:"verdict"`
	// Examined counts the Things that could have broken it.
	Examined int    `json:"examined"`
	Things   string `json:"things"`
	// Tolerated are the lapses that the promise allows in their phase.
	Tolerated  []Finding `json:"tolerated"`
	Violations []Finding `json:"violations"`
}

// Finding is one lapse, with the calls that show it.
type Finding struct {
	Summary string         `json:"summary"`
	Calls   []history.Call `json:"calls"`
}

// Lapses counts what the promises tolerated.
func (r Result) Lapses() (n int) {
	for _, p := range r.Promises {
		n += len(p.Tolerated)
	}
	return n
}

// broken records a violation.
func (p *Promise) broken(calls []history.Call, format string, args ...any) {
	p.lapsed("", calls, format, args...)
}

// lapsed records a violation, unless there is an excuse for it.
func (p *Promise) lapsed(excuse string, calls []history.Call, format string, args ...any) {
	summary := fmt.Sprintf(format, args...)
	if excuse == "" {
		p.Violations = append(p.Violations, Finding{summary + ".", calls})
	} else {
		p.Tolerated = append(p.Tolerated, Finding{summary + ", " + excuse + ".", calls})
	}
}

// judge holds a history, indexed.
type judge struct {
	*history.History
	result   Result
	troubles []string // by sample
	episodes []episode
	about    map[string][]history.Call // by booking
	orders   map[order][]history.Call  // the Book calls
	orderOf  map[string]order          // by booking, since drivers are not shown its key
	stored   map[string]history.Booking
	cabs     []cab
}

// order is what a rider asked for once, however often it was sent.
type order struct{ rider, key, city string }

func orderOf(b history.Booking) order { return order{b.Rider, b.Key, b.City} }

// Judge checks a history.
func Judge(h *history.History) Result {
	j := newJudge(h)
	for i, promise := range []struct {
		text, things string
		check        func(*Promise)
	}{
		{"One rider, key and city give one booking ID", "keys", j.oneID},
		{"One booking has one driver", "bookings with a driver", j.oneDriver},
		{"One driver has one booking", "assignments", j.oneBooking},
		{"One rider has one cab", "assignments", j.oneCab},
		{"One booking has one hold, at most one charge, and no hold left behind", "card bookings", j.onePayment},
		{"An acknowledged booking is kept", "acknowledged bookings", j.kept},
		{"A city books and dispatches while its owner region runs", "periods of a city", j.serving},
	} {
		p := &Promise{ID: fmt.Sprintf("P%d", i+1), Text: promise.text, Things: promise.things, Verdict: Pass, Tolerated: []Finding{}, Violations: []Finding{}}
		switch promise.check(p); {
		case len(p.Violations) > 0:
			p.Verdict, j.result.Verdict = Fail, Fail
		case p.Examined == 0 && p.Verdict == Pass:
			p.Verdict = Inconclusive
			j.doubt("%s had no %s to be judged by", p.ID, p.Things)
		}
		j.result.Promises = append(j.result.Promises, p)
	}
	j.doubtOpenRides()
	j.measure()
	j.expect()
	if j.result.Verdict == Pass && len(j.result.Doubts) > 0 {
		j.result.Verdict = Inconclusive
	}
	return j.result
}

func newJudge(h *history.History) *judge {
	j := &judge{
		History: h, result: Result{Verdict: Pass, Doubts: append([]string{}, h.Problems...)}, troubles: h.Troubles(),
		about: map[string][]history.Call{}, orders: map[order][]history.Call{}, orderOf: map[string]order{}, stored: map[string]history.Booking{},
	}
	for _, c := range h.Calls {
		if c.Op == history.Book {
			o := order{c.Rider, c.Key, c.City}
			if j.orders[o] = append(j.orders[o], c); c.Booking != nil {
				j.orderOf[c.Booking.ID] = o
			}
		}
		if id := c.Subject(); id != "" {
			j.about[id] = append(j.about[id], c)
		}
	}
	for _, region := range h.Regions {
		for _, b := range h.Stored[region] {
			if known, ok := j.stored[b.ID]; !ok || b.Revision > known.Revision {
				j.stored[b.ID], j.orderOf[b.ID] = b, orderOf(b)
			}
		}
	}
	j.episodes, j.cabs = j.findEpisodes(), j.findCabs()
	return j
}

func (j *judge) doubt(format string, args ...any) {
	j.result.Doubts = append(j.result.Doubts, fmt.Sprintf(format, args...))
}

// where returns the calls that satisfy keep.
func where(calls []history.Call, keep func(history.Call) bool) (kept []history.Call) {
	for _, c := range calls {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// few bounds the calls that illustrate a finding.
func few(calls []history.Call) []history.Call { return calls[:min(len(calls), 6)] }

// current reports whether a call was shown a booking by its owner.
func current(c history.Call) bool { return c.Outcome == history.OK && !c.Stale && c.Booking != nil }
