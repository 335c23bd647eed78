package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

const (
	// Each step needs this many BookRide calls during it, give or take the margin.
	callsPerStep = 3
	stepMargin   = time.Second
)

// Figures are what the expectations are held against.
type Figures struct {
	Calls int `json:"calls"`
	// Unanswered calls may or may not have committed.
	Unanswered int `json:"unanswered"`
	Bookings   int `json:"bookings"`
	// Rides are those that their drivers completed.
	Rides     int `json:"rides"`
	Rejects   int `json:"rejects"`
	Conflicts int `json:"conflicts"`
	// Success is the share of BookRide calls that got a final answer, and OwnerSuccess
	// the same of those made at the city's owner. Success leaves out the regulars, who
	// go on asking a region that turns them away.
	Success      float64 `json:"success"`
	OwnerSuccess float64 `json:"ownerSuccess"`
	// HealSeconds is the longest from the end of a fault to a healthy cluster. It
	// is nil if the cluster never healed.
	HealSeconds *float64 `json:"healSeconds"`
}

// Expectation is one of the plan's, with what happened.
type Expectation struct {
	Wanted  string  `json:"wanted"`
	Got     string  `json:"got"`
	Verdict Verdict `json:"verdict"`
}

func (j *judge) measure() {
	rides := map[string]bool{}
	for _, c := range where(j.Calls, func(c history.Call) bool { return c.Op == history.Complete && current(c) }) {
		rides[c.Booking.ID] = true
	}
	rated := where(j.Calls, history.Call.Rated)
	j.result.Figures = Figures{
		Calls: len(j.Calls), Bookings: len(j.stored), Rides: len(rides), Conflicts: len(j.Conflicts),
		Unanswered:   len(where(j.Calls, func(c history.Call) bool { return c.Outcome == history.Unknown })),
		Rejects:      len(where(rated, history.Call.Rejected)),
		Success:      successRate(where(rated, func(c history.Call) bool { return c.Manner != history.Regular })),
		OwnerSuccess: successRate(where(j.Calls, j.ratedAtOwner)),
		HealSeconds:  j.healSeconds(),
	}
}

func (j *judge) healSeconds() *float64 {
	var longest time.Duration
	for _, e := range j.Events {
		healed, ok := j.healthyAfter(e.End)
		if !ok {
			return nil
		}
		ended := e.End
		for _, other := range j.Events { // one that came meanwhile kept it from healing
			if other.Start < healed {
				ended = max(ended, other.End)
			}
		}
		longest = max(longest, healed-ended)
	}
	return new(longest.Round(time.Millisecond).Seconds())
}

// healthyAfter returns when the cluster was next healthy, and not just for one sample.
func (j *judge) healthyAfter(t time.Duration) (time.Duration, bool) {
	for i, s := range j.Samples {
		if s.At > t && j.troubles[i] == "" && j.troubles[min(i+1, len(j.Samples)-1)] == "" {
			return s.At, true
		}
	}
	return 0, false
}

func (j *judge) ratedAtOwner(c history.Call) bool {
	return c.Rated() && c.Region == j.ownerAt(c.City, c.Start)
}

func successRate(calls []history.Call) float64 {
	return 1 - float64(len(where(calls, history.Call.Failed)))/float64(max(len(calls), 1))
}

// doubtOpenRides makes a drill inconclusive if it could not end its rides: nothing shows how
// they, and their holds, would have ended.
func (j *judge) doubtOpenRides() {
	var open []string
	for id, b := range j.stored {
		if !b.State.Ended() {
			open = append(open, id)
		}
	}
	if len(open) > 0 {
		id := slices.Min(open)
		j.doubt("%d of the rides never ended, such as %s, which is %s", len(open), id, j.stored[id].Standing())
	}
}

// expect checks that each step took hold under load, and the plan's expectations.
func (j *judge) expect() {
	if missed := len(j.Plan.Timeline) - len(j.Events); missed > 0 {
		j.doubt("%d of the %d steps did not run", missed, len(j.Plan.Timeline))
	}
	for _, e := range j.Events {
		during := func(c history.Call) bool {
			return c.Op == history.Book && c.End >= e.Start-stepMargin && c.Start <= e.End+stepMargin
		}
		if n := len(where(j.Calls, during)); !e.TookHold {
			j.doubt("the %s at %s did not take hold: %s", e.Do, history.Seconds(e.Start), e.Evidence)
		} else if n < callsPerStep {
			j.doubt("the traffic was too thin around the %s at %s: %d calls to book", e.Do, history.Seconds(e.Start), n)
		}
	}

	want, got := j.Plan.Expect, j.result.Figures
	for _, e := range []struct {
		what       string
		least, got int
	}{{"completed rides", want.MinRides, got.Rides}, {"rejected bookings", want.MinRejects, got.Rejects}, {"conflicts", want.MinConflicts, got.Conflicts}} {
		if e.least > 0 {
			j.require(e.got >= e.least, Inconclusive, fmt.Sprintf("%s: at least %d", e.what, e.least), fmt.Sprint(e.got))
		}
	}
	if most := want.MaxConflicts; most != nil {
		j.require(got.Conflicts <= *most, Fail, fmt.Sprintf("conflicts: at most %d", *most), fmt.Sprint(got.Conflicts))
	}
	for _, e := range []struct {
		what       string
		least, got float64
	}{{"success at the owner", want.OwnerSuccess, got.OwnerSuccess}, {"success in all regions", want.Success, got.Success}} {
		if e.least > 0 {
			j.require(e.got >= e.least, Fail, fmt.Sprintf("%s: at least %.4g%%", e.what, 100*e.least), fmt.Sprintf("%.1f%%", 100*e.got))
		}
	}
	j.expectOthersToServe()
	j.expectNoSpoiledRides()
	j.expectHonestRates()
	j.expectAlarms()
	heal := fmt.Sprintf("time to heal: at most %v", want.HealWithin)
	if got.HealSeconds != nil {
		j.require(*got.HealSeconds <= want.HealWithin.Seconds(), Fail, heal, fmt.Sprintf("%.1f s", *got.HealSeconds))
	} else {
		j.require(false, Fail, heal, "never: "+j.lastTrouble())
	}
}

func (j *judge) lastTrouble() string {
	for _, trouble := range slices.Backward(j.troubles) {
		if trouble != "" {
			return trouble
		}
	}
	return "no region was asked afterwards"
}

func (j *judge) require(met bool, otherwise Verdict, wanted, got string) {
	e := Expectation{wanted, got, otherwise}
	switch {
	case met:
		e.Verdict = Pass
	case otherwise == Fail:
		j.result.Verdict = Fail
	default:
		j.doubt("it expected %s, and got %s", wanted, got)
	}
	j.result.Expectations = append(j.result.Expectations, e)
}
