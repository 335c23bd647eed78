package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// matchingLimit is how long a booking must have waited to be cancelled for want of a driver.
const matchingLimit = 2 * time.Minute

// expectOthersToServe requires a fault of one region to leave the others' riders alone.
func (j *judge) expectOthersToServe() {
	least := j.Plan.Expect.OthersSuccess
	if least == 0 {
		return
	}
	calls := where(j.Calls, func(c history.Call) bool {
		var during, struck bool
		for _, e := range j.Events {
			during = during || e.Start <= c.End && c.Start <= e.End
			healing := e.Start <= c.End && c.Start <= e.End+j.Plan.Expect.HealWithin
			struck = struck || healing && slices.Contains([]string{e.Region, e.From, e.To, e.Former}, c.Region)
		}
		return during && !struck && j.ratedAtOwner(c)
	})
	wanted := fmt.Sprintf("success at the other owners meanwhile: at least %.4g%%", 100*least)
	if len(calls) == 0 {
		j.require(false, Inconclusive, wanted, "no calls")
		return
	}
	j.require(successRate(calls) >= least, Fail, wanted, fmt.Sprintf("%.1f%%", 100*successRate(calls)))
}

// expectNoSpoiledRides counts the rides that were cancelled, or lost their driver,
// although nobody asked for it and no verdict ruled it.
func (j *judge) expectNoSpoiledRides() {
	most := j.Plan.Expect.MaxSpoiledRides
	if most == nil {
		return
	}
	judged := map[string]bool{}
	for _, c := range j.Conflicts {
		judged[c.Loser.ID] = true
	}
	var spoiled []string
	for _, id := range slices.Sorted(maps.Keys(j.stored)) {
		if how := j.spoiled(j.stored[id]); how != "" && !judged[id] {
			spoiled = append(spoiled, id+" "+how)
		}
	}
	got := fmt.Sprint(len(spoiled))
	if len(spoiled) > 0 {
		got += "; " + spoiled[0]
	}
	j.require(len(spoiled) <= *most, Fail, fmt.Sprintf("rides spoiled without cause: at most %d", *most), got)
}

// spoiled says how a ride was cancelled or lost its driver without cause, if it did.
func (j *judge) spoiled(final history.Booking) string {
	versions := []history.Booking{final}
	asked, ordered, cancelled := final.Swept, j.Stopped, j.Stopped
	for _, c := range j.orders[orderOf(final)] {
		ordered = min(ordered, c.Start)
	}
	for _, c := range j.about[final.ID] {
		if asked = asked || c.Op == history.Cancel && c.Outcome != history.Refused; c.Booking == nil {
			continue
		}
		if versions = append(versions, *c.Booking); c.Booking.State == history.Cancelled {
			cancelled = min(cancelled, c.End)
		}
	}
	if waitedOut := final.Reason == "NO_DRIVER" && cancelled-ordered >= matchingLimit; final.State == history.Cancelled && !asked && !waitedOut {
		return "was cancelled as " + final.Reason
	}
	slices.SortStableFunc(versions, func(a, b history.Booking) int { return int(a.Revision) - int(b.Revision) })
	var driver string
	for _, b := range versions {
		switch {
		case b.State == history.UnderReview:
			return "went under review"
		case driver != "" && b.Driver != driver && (b.State != history.Cancelled || b.Driver != ""):
			return "lost " + driver
		case b.Driver != "":
			driver = b.Driver
		}
	}
	return ""
}
