package check

import (
	"cmp"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

const (
	// silence is how long regions take to notice that a peer is gone.
	silence = 2 * time.Second
	// grace is how long regions that talk may take to restore a promise.
	grace = 2 * time.Second
)

// An episode is a time in which the links were not up: from a fault, planned or
// not, until the regions were healthy again and had had their grace.
type episode struct{ from, until time.Duration }

func (j *judge) findEpisodes() (episodes []episode) {
	var parts []episode
	for _, e := range j.Events {
		if e.Do != plan.Move && e.Do != plan.WrongClock { // which suspend no promise
			parts = append(parts, episode{e.Start, e.End + grace})
		}
	}
	var previous time.Duration
	for i, s := range j.Samples {
		if j.troubles[i] != "" {
			parts = append(parts, episode{previous - silence, s.At + grace})
		}
		previous = s.At
	}
	slices.SortFunc(parts, func(a, b episode) int { return cmp.Compare(a.from, b.from) })
	for _, part := range parts {
		if last := len(episodes) - 1; last >= 0 && part.from <= episodes[last].until {
			episodes[last].until = max(episodes[last].until, part.until)
		} else {
			episodes = append(episodes, part)
		}
	}
	return episodes
}

// episodeOver returns the episode that covers all of a period.
func (j *judge) episodeOver(from, until time.Duration) (episode, bool) {
	i := slices.IndexFunc(j.episodes, func(e episode) bool { return e.from <= from && until <= e.until })
	if i < 0 {
		return episode{}, false
	}
	return j.episodes[i], true
}

// splitExcuse is the excuse for a period that lies between a failover of one of
// some cities and its heal.
func (j *judge) splitExcuse(from, until time.Duration, cities ...string) string {
	during, ok := j.episodeOver(from, until)
	if ok && slices.Contains(cities, j.Plan.City) && slices.ContainsFunc(j.Events, func(e history.Event) bool {
		return e.Do == plan.Failover && during.from <= e.Start && e.Start <= until
	}) {
		return "while two regions served " + j.Plan.City
	}
	return ""
}

// overruleExcuse is the excuse for going back on an answer that one side of a split
// gave. The failover may come later in the partition, to a region that never heard of it.
func (j *judge) overruleExcuse(c history.Call) string {
	if during, ok := j.episodeOver(c.End, c.End); ok {
		return j.splitExcuse(c.End, during.until, c.Booking.City)
	}
	return ""
}

func (j *judge) failedOver(city string) bool {
	return city == j.Plan.City && slices.ContainsFunc(j.Events, func(e history.Event) bool { return e.Do == plan.Failover })
}

// ownerAt returns the region with a city's highest epoch at some time.
func (j *judge) ownerAt(city string, t time.Duration) string {
	owner := j.Owners[city]
	for _, e := range j.Events {
		if city == j.Plan.City && e.Do.Moves() && e.TookHold && e.End <= t {
			owner = e.To
		}
	}
	return owner
}
