// Package report presents a judged drill: for a terminal, as JSON, and as one
// self-contained HTML page.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/check"
	"github.com/onecab/onecab/internal/lab/drill/history"
)

// The files that Save writes.
const (
	HistoryFile = "history.json"
	JSONFile    = "report.json"
	HTMLFile    = "report.html"
)

// Report is a drill's result. It marshals as the JSON report.
type Report struct {
	Drill   string    `json:"drill"`
	About   string    `json:"about,omitempty"`
	Seed    uint64    `json:"seed"`
	Began   time.Time `json:"began"`
	Seconds float64   `json:"seconds"`
	Passed  bool      `json:"passed"`
	check.Result
	Steps   []Step   `json:"steps"`
	Regions []Region `json:"regions"`
	Stories []Story  `json:"stories"`
	// Dir is where the report was saved, if it was.
	Dir string `json:"dir,omitempty"`

	history *history.History
}

// Step is a fault or an operator's action.
type Step struct {
	What         string  `json:"what"`
	StartSeconds float64 `json:"startSeconds"`
	EndSeconds   float64 `json:"endSeconds"`
	TookHold     bool    `json:"tookHold"`
	Evidence     string  `json:"evidence"`
}

// Region sums up the BookRide calls that entered at one region.
type Region struct {
	Name          string  `json:"name"`
	Calls         int     `json:"calls"`
	SuccessRate   float64 `json:"successRate"`
	RejectRate    float64 `json:"rejectRate"`
	P50Ms         float64 `json:"p50Ms"`
	P99Ms         float64 `json:"p99Ms"`
	MaxLagSeconds float64 `json:"maxLagSeconds"`
}

// New judges a history.
func New(h *history.History) *Report {
	r := &Report{
		Drill: h.Plan.Name, About: h.Plan.About, Seed: h.Seed, Began: h.Began.UTC(), Seconds: seconds(h.Stopped),
		Result: check.Judge(h), Steps: []Step{}, Stories: stories(h), history: h,
	}
	r.Passed = r.Verdict == check.Pass
	for _, e := range h.Events {
		r.Steps = append(r.Steps, Step{h.Plan.Describe(e.Step), seconds(e.Start), seconds(e.End), e.TookHold, e.Evidence})
	}
	for _, name := range h.Regions {
		t := tallyOf(h.Calls, func(c history.Call) bool { return c.Region == name })
		region := Region{Name: name, Calls: t.calls(), SuccessRate: t.share(t.served), RejectRate: t.share(t.rejected), P50Ms: t.percentile(50), P99Ms: t.percentile(99)}
		for _, s := range h.Samples {
			region.MaxLagSeconds = max(region.MaxLagSeconds, seconds(s.Regions[name].Lag))
		}
		r.Regions = append(r.Regions, region)
	}
	return r
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// tally sorts some BookRide calls by their outcome.
type tally struct {
	served, rejected, unanswered int
	latencies                    []time.Duration // of those served, in order
}

func tallyOf(calls []history.Call, keep func(history.Call) bool) (t tally) {
	for _, c := range calls {
		switch {
		case !c.Rated() || !keep(c):
		case c.Rejected():
			t.rejected++
		case c.Failed():
			t.unanswered++
		default:
			if t.served++; c.Manner != history.Parked { // which asked to wait
				t.latencies = append(t.latencies, c.End-c.Start)
			}
		}
	}
	slices.Sort(t.latencies)
	return t
}

func (t tally) calls() int          { return t.served + t.rejected + t.unanswered }
func (t tally) share(n int) float64 { return float64(n) / float64(max(t.calls(), 1)) }

// percentile is in milliseconds.
func (t tally) percentile(p float64) float64 {
	if len(t.latencies) == 0 {
		return 0
	}
	return float64(t.latencies[int(math.Ceil(p/100*float64(len(t.latencies))))-1].Microseconds()) / 1000
}

// Save writes the history and both reports into a directory.
func (r *Report) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	r.Dir = dir
	var html bytes.Buffer
	record, recordErr := json.Marshal(r.history)
	summary, summaryErr := json.MarshalIndent(r, "", "  ")
	if err := errors.Join(recordErr, summaryErr, r.HTML(&html)); err != nil {
		return err
	}
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(dir, name), data, 0o644) }
	return errors.Join(write(HistoryFile, record), write(JSONFile, summary), write(HTMLFile, html.Bytes()))
}

// shownFindings bounds the violations of one promise that a terminal gets.
const shownFindings = 3

// Text gives the summary to line, with tabs between the cells of its tables.
func (r *Report) Text(line func(format string, args ...any)) {
	line("")
	for _, p := range r.Promises {
		line("%s\t%s\t%s\t%s", p.ID, p.Verdict, p.Text, extent(p))
	}
	line("\nREGION\tBOOK CALLS\tSUCCESS\tREJECTED\tP50\tP99\tMOST LAG")
	for _, g := range r.Regions {
		line("%s\t%d\t%s\t%s\t%.0f ms\t%.0f ms\t%.1f s", g.Name, g.Calls, percent(g.SuccessRate), percent(g.RejectRate), g.P50Ms, g.P99Ms, g.MaxLagSeconds)
	}
	line("")
	for _, e := range r.Expectations {
		line("%s\t%s\t%s", e.Verdict, e.Wanted, e.Got)
	}
	if r.Lapses() > 0 {
		line("")
	}
	for _, p := range r.Promises {
		for _, lapse := range p.Tolerated {
			line("%s lapsed, as it may: %s", p.ID, lapse.Summary)
		}
	}
	for _, p := range r.Promises {
		for _, v := range p.Violations[:min(len(p.Violations), shownFindings)] {
			line("\n%s is broken: %s", p.ID, v.Summary)
			for _, c := range v.Calls {
				line("  %v", c)
			}
		}
	}
	for _, doubt := range r.Doubts {
		line("\nIn doubt: %s.", doubt)
	}
	line("\n%s: %s. %d calls, %d bookings, %d conflicts and %d excused lapses in %.0f s, with seed %d.",
		r.Drill, r.Verdict, r.Calls, r.Bookings, r.Conflicts, r.Lapses(), r.Seconds, r.Seed)
	if r.Dir != "" {
		line("The report is %s, beside %s and %s.", filepath.Join(r.Dir, HTMLFile), JSONFile, HistoryFile)
	}
}

// extent says how much a promise's verdict rests on.
func extent(p *check.Promise) string {
	text := fmt.Sprintf("%d %s", p.Examined, p.Things)
	if p.Verdict == check.Unchecked {
		text = "no ledger to judge by"
	}
	if n := len(p.Violations); n > 0 {
		text += fmt.Sprintf(", %d in violation", n)
	}
	if n := len(p.Tolerated); n > 0 {
		text += fmt.Sprintf(", %d excused", n)
	}
	return text
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
