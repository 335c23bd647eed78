package check

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

const (
	// barrierLimit is how long an owner waits for its peers before it offers a ride anyway.
	barrierLimit = time.Second
	// driverSilence is how long a driver must go unheard to lose a booking.
	driverSilence = 2 * time.Minute
)

// A cab is a driver's hold on a booking, between the first and the last answer that
// showed it. It certainly lasted from the end of the one to the start of the
// other. Nothing is assumed of a call with no answer, which may have ended it.
type cab struct {
	history.Booking
	first, last history.Call
}

// findCabs lists the cabs in the order in which they were first seen.
func (j *judge) findCabs() (cabs []cab) {
	verdicts := map[string][]int32{} // the revisions after which a booking was judged
	for _, c := range j.Conflicts {
		revision := c.Loser.Revision
		if c.Winner.ID == c.Loser.ID {
			revision = max(revision, c.Winner.Revision)
		}
		verdicts[c.Loser.ID] = append(verdicts[c.Loser.ID], revision)
	}
	// A verdict may take a booking from a driver who later gets it again, and a
	// failover may bring back one that had ended where the new owner could not see.
	type tenancy struct {
		booking, driver                 string
		verdictsBefore, failoversBefore int
	}
	found := map[tenancy]int{}
	for _, c := range where(j.Calls, func(c history.Call) bool { return current(c) && c.Booking.State.IsCab() }) {
		t := tenancy{booking: c.Booking.ID, driver: c.Booking.Driver}
		for _, revision := range verdicts[t.booking] {
			if revision < c.Booking.Revision {
				t.verdictsBefore++
			}
		}
		for _, e := range j.Events {
			if e.Do == plan.Failover && c.Booking.City == j.Plan.City && e.Start < c.End {
				t.failoversBefore++
			}
		}
		i, known := found[t]
		switch {
		case !known:
			found[t], cabs = len(cabs), append(cabs, cab{*c.Booking, c, c})
		case c.Start > cabs[i].last.Start:
			cabs[i].last = c
		case c.End < cabs[i].first.End:
			cabs[i].first = c
		}
	}
	slices.SortStableFunc(cabs, func(a, b cab) int { return cmp.Compare(a.first.End, b.first.End) })
	return cabs
}

// A pair is two cabs that have something in common. a was seen first.
type pair struct{ a, b cab }

// pairs yields every two cabs with the same key. Cabs are in order, so one that is over before
// some later cab is not compared with any that follow.
func (j *judge) pairs(key func(cab) string, over func(a, later cab) bool) iter.Seq[pair] {
	return func(yield func(pair) bool) {
		groups := map[string][]cab{}
		for _, b := range j.cabs {
			earlier := slices.DeleteFunc(groups[key(b)], func(a cab) bool { return over(a, b) })
			for _, a := range earlier {
				if (a.ID != b.ID || a.Driver != b.Driver) && !yield(pair{a, b}) {
					return
				}
			}
			groups[key(b)] = append(earlier, b)
		}
	}
}

// mayHaveEnded lets pairs forget cabs that cannot overlap later ones, as a person has too many
// rides to compare them all. A booking has few drivers, so its check passes never in its
// place.
func mayHaveEnded(a, later cab) bool { return a.last.Start < later.first.End }

func never(_, _ cab) bool { return false }

// overlap returns when both cabs certainly stood, if ever.
func (p pair) overlap() (from, until time.Duration, certain bool) {
	from, until = max(p.a.first.End, p.b.first.End), min(p.a.last.Start, p.b.last.Start)
	return min(from, until), max(from, until), p.a.first.End <= p.b.last.Start && p.b.first.End <= p.a.last.Start
}

func (p pair) calls() []history.Call {
	calls := []history.Call{p.a.first, p.a.last, p.b.first, p.b.last}
	slices.SortFunc(calls, func(a, b history.Call) int { return cmp.Compare(a.N, b.N) })
	return slices.CompactFunc(calls, func(a, b history.Call) bool { return a.N == b.N })
}

func period(from, until time.Duration) string {
	return fmt.Sprintf("from %s to %s", history.Seconds(from), history.Seconds(until))
}

// oneDriver is P2, which only a split brain suspends.
func (j *judge) oneDriver(p *Promise) {
	driven, judged := map[string]bool{}, map[string]bool{}
	for _, c := range j.cabs {
		driven[c.ID] = true
	}
	p.Examined = len(driven)
	for _, c := range j.Conflicts {
		switch judged[c.Loser.ID] = true; {
		case c.Rule != "FORK":
		case j.failedOver(c.Loser.City):
			p.lapsed("after a failover had split its city", few(j.about[c.Loser.ID]), "Two regions wrote %s, as %s and as %s", c.Loser.ID, c.Winner.Standing(), c.Loser.Standing())
		default:
			p.broken(few(j.about[c.Loser.ID]), "Two regions wrote %s, although no failover had split its city", c.Loser.ID)
		}
	}
	for two := range j.pairs(func(c cab) string { return c.ID }, never) {
		switch from, until, certain := two.overlap(); {
		case certain:
			p.lapsed(j.splitExcuse(from, until, two.a.City), two.calls(), "%s had both %s and %s %s", two.a.ID, two.a.Driver, two.b.Driver, period(from, until))
		case judged[two.a.ID]:
			p.lapsed("as a verdict settled", two.calls(), "%s went to both %s and %s, one after the other", two.a.ID, two.a.Driver, two.b.Driver)
		case two.b.first.End-two.a.last.Start >= driverSilence:
			p.lapsed("who may have been silent for too long", two.calls(), "%s went to %s in place of %s", two.a.ID, two.b.Driver, two.a.Driver)
		default:
			p.broken(two.calls(), "%s went to %s, although %s never gave it up and no verdict took it", two.a.ID, two.b.Driver, two.a.Driver)
		}
	}
	if len(j.Samples) == 0 {
		return
	}
	last := j.Samples[len(j.Samples)-1].Regions
	for _, city := range slices.Sorted(maps.Keys(j.Owners)) {
		claims := func(region string) bool {
			return last[region].Owners[city] == region && len(last[region].Unreachable) == 0
		}
		if owners := slices.DeleteFunc(slices.Clone(j.Regions), func(region string) bool { return !claims(region) }); len(owners) > 1 {
			p.broken(j.lastWrites(city, owners), "%s and %s both still served %s with their links up, so the old owner was never fenced", owners[0], owners[1], city)
		}
	}
}

// lastWrites returns the last ride that each of some regions assigned in a city.
func (j *judge) lastWrites(city string, regions []string) (calls []history.Call) {
	for _, region := range regions {
		accepts := where(j.Calls, func(c history.Call) bool {
			return c.Op == history.Accept && current(c) && c.City == city && c.Region == region
		})
		calls = append(calls, accepts[max(len(accepts)-1, 0):]...)
	}
	return calls
}

// oneBooking is P3. Across regions it is only restored as soon as they talk.
func (j *judge) oneBooking(p *Promise) {
	p.Examined = len(j.cabs)
	for two := range j.pairs(func(c cab) string { return c.Driver }, mayHaveEnded) {
		if from, until, certain := two.overlap(); certain {
			p.lapsed(j.excuse(two, "until their regions had talked"), two.calls(), "%s had both %s and %s %s", two.a.Driver, two.a.ID, two.b.ID, period(from, until))
		}
	}
}

// oneCab is P4. Across regions it rests on barriers that finish in time.
func (j *judge) oneCab(p *Promise) {
	p.Examined = len(j.cabs)
	for two := range j.pairs(func(c cab) string { return c.Rider }, mayHaveEnded) {
		if from, until, certain := two.overlap(); certain && two.a.ID != two.b.ID {
			linksUp := ""
			if max(two.a.first.End-j.orderedAt(two.a), two.b.first.End-j.orderedAt(two.b)) >= barrierLimit {
				linksUp = "after a wait in which a barrier may have timed out"
			}
			p.lapsed(j.excuse(two, linksUp), two.calls(), "%s had two cabs, %s and %s, %s", two.a.Rider, two.a.ID, two.b.ID, period(from, until))
		}
	}
}

// excuse says why two bookings' cabs may overlap, if they may. linksUp is the
// excuse, if any, for a brief overlap across regions that can talk.
func (j *judge) excuse(two pair, linksUp string) string {
	from, until, _ := two.overlap()
	apartAt := func(t time.Duration) bool { return j.ownerAt(two.a.City, t) != j.ownerAt(two.b.City, t) }
	split := j.splitExcuse(from, until, two.a.City, two.b.City)
	switch _, partitioned := j.episodeOver(from, until); {
	case split != "" || !apartAt(from) && !apartAt(min(j.orderedAt(two.a), j.orderedAt(two.b))):
		return split
	case partitioned:
		return "in two regions that could not talk"
	case until-from <= grace:
		return linksUp
	}
	return ""
}

// orderedAt returns when a cab's booking was first asked for.
func (j *judge) orderedAt(c cab) time.Duration {
	first := c.first.Start
	for _, call := range j.orders[j.orderOf[c.ID]] {
		first = min(first, call.Start)
	}
	return first
}
