package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

const (
	// shortestStretch is long enough for a ride to be booked and matched in, even
	// if it starts with calls that hang until a cut is noticed.
	shortestStretch = 5 * time.Second
	// matchLimit is how long a booking may wait beside a free driver.
	matchLimit = 3 * time.Second
	// enoughFailures tell a region that does not book from one that was unlucky.
	enoughFailures = 3
)

// A stretch is a time in which one region must serve one city.
type stretch struct {
	from, until time.Duration
	city, owner string
	// reaches says whether the calls that enter at a region get to that owner.
	reaches func(region string) bool
}

func (s stretch) String() string {
	return fmt.Sprintf("%s in %s %s", s.owner, s.city, period(s.from, s.until))
}

// stretches lists the whole drill, each fault of a link or a database, the time after
// the last step, and each side of a split, but leaves out those in which the owner
// could not run.
func (j *judge) stretches() (all []stretch) {
	var lastEnd time.Duration
	periods := [][2]time.Duration{{0, j.Stopped}}
	for _, e := range j.Events {
		if lastEnd = max(lastEnd, e.End); e.Do.OnLinks() || e.Do.OnDatabase() {
			periods = append(periods, [2]time.Duration{e.Start, e.End})
		} else if e.Do == plan.Failover && e.TookHold {
			all = append(all, j.sides(e)...)
		}
	}
	for _, p := range append(periods, [2]time.Duration{lastEnd, j.Stopped}) {
		for _, city := range slices.Sorted(maps.Keys(j.Owners)) {
			all = append(all, stretch{p[0], p[1], city, j.ownerAt(city, p[0]), func(string) bool { return true }})
		}
	}
	return slices.DeleteFunc(all, func(s stretch) bool {
		return s.until-s.from < shortestStretch || s.from > 0 && slices.ContainsFunc(j.Events, func(e history.Event) bool {
			halted := e.Do.OnDatabase() && e.Do != plan.WrongClock && (e.Region == s.owner || e.Region == j.ownerAt(s.city, s.until))
			return (e.Do.Crashes() || halted) && e.Start < s.until && s.from < e.End
		})
	})
}

// sides returns the stretches of a split. The new owner must serve through any link
// fault, but the former only while it is alone: any peer would tell it of the new epoch.
func (j *judge) sides(failover history.Event) (sides []stretch) {
	former := failover.Former
	cutUntil := map[string]time.Duration{} // by the former owner's peer
	for _, e := range j.Events {
		if !e.Do.OnLinks() || e.Start > failover.End {
			continue
		}
		sides = append(sides, stretch{failover.End, e.End, j.Plan.City, failover.To, func(region string) bool { return region != former }})
		for _, link := range e.Links(j.Regions) {
			if end := slices.Index(link[:], former); end >= 0 && e.TookHold && (e.Do == plan.Isolate || e.Do == plan.Cut) {
				peer := link[1-end]
				cutUntil[peer] = max(cutUntil[peer], e.End)
			}
		}
	}
	aloneUntil := j.Stopped
	for _, peer := range j.Regions {
		if peer != former {
			aloneUntil = min(aloneUntil, cutUntil[peer])
		}
	}
	return append(sides, stretch{failover.End, aloneUntil, j.Plan.City, former, func(region string) bool { return region == former }})
}

// serving is P7.
func (j *judge) serving(p *Promise) {
	for _, s := range j.stretches() {
		p.Examined++
		calls := where(j.Calls, func(c history.Call) bool {
			return c.City == s.city && s.from <= c.Start && c.Start <= s.until && s.reaches(c.Region)
		})
		done := func(op history.Op) []history.Call {
			return where(calls, func(c history.Call) bool { return c.Op == op && current(c) && c.End <= s.until })
		}
		failures := where(calls, func(c history.Call) bool { return c.Rated() && c.Failed() && c.Region == s.owner })
		booked, dispatched := done(history.Book), len(done(history.Accept)) > 0
		if len(booked) > 0 && dispatched {
			continue
		}
		switch stuck := stuckRide(booked, calls); {
		case len(booked) == 0 && len(failures) >= enoughFailures:
			p.broken(few(failures), "No ride was booked by %v, although it was asked %d times", s, len(failures))
		case stuck != nil:
			p.broken(stuck, "No ride got a driver from %v, although %s waited and a driver was free", s, stuck[0].Booking.ID)
		default:
			p.Verdict = Inconclusive
			j.doubt("the traffic was too thin to show a ride booked and dispatched by %v", s)
		}
	}
}

// stuckRide returns calls that show a booking waiting long beside a free driver.
func stuckRide(booked, calls []history.Call) []history.Call {
	// Only the latest sight of a free driver, and of each booking still waiting, matters.
	var idle history.Call
	waiting := map[string]history.Call{}
	for _, c := range calls {
		switch id := c.Subject(); {
		case c.Op == history.Heartbeat && c.Outcome == history.OK && id == "" && c.Start > idle.Start:
			idle = c
		case current(c) && c.Booking.State == history.Matching && c.Start > waiting[id].Start:
			waiting[id] = c
		}
	}
	for _, book := range booked {
		if still := waiting[book.Booking.ID]; book.Manner != history.Waiting && min(still.Start, idle.Start) >= book.End+matchLimit {
			return []history.Call{book, still, idle}
		}
	}
	return nil
}
