package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

// expectAlarms requires each alarm that a step names to be raised during that step,
// and to be gone for good within the time to heal.
func (j *judge) expectAlarms() {
	for _, e := range j.Events {
		if e.Alarm != "" && e.TookHold {
			got, met := j.alarmStory(e)
			j.require(met, Fail, fmt.Sprintf("%s in %s: during the %s, and not after it", e.Alarm, e.Region, e.Do), got)
		}
	}
}

func (j *judge) alarmStory(e history.Event) (story string, met bool) {
	raised := slices.IndexFunc(j.Samples, func(s history.Sample) bool { return e.Start <= s.At && s.At <= e.End && s.Alarmed(e.Step) })
	if raised < 0 {
		return "never raised", false
	}
	var gone time.Duration
	for _, s := range j.Samples[raised:] {
		// A later step may raise it again.
		if slices.ContainsFunc(j.Events, func(next history.Event) bool { return gone > 0 && e.End < next.Start && next.Start <= s.At }) {
			break
		}
		if _, answered := s.Regions[e.Region]; s.Alarmed(e.Step) {
			gone = 0
		} else if answered && gone == 0 && s.At > e.End {
			gone = s.At
		}
	}
	story = "raised after " + history.Seconds(j.Samples[raised].At-e.Start)
	if gone == 0 {
		return story + ", and never cleared", false
	}
	return fmt.Sprintf("%s, gone %s after the end", story, history.Seconds(gone-e.End)), gone-e.End <= j.Plan.Expect.HealWithin
}

// expectHonestRates holds each region's own success rate against its callers'.
func (j *judge) expectHonestRates() {
	most := j.Plan.Expect.MaxOverstated
	if most == nil {
		return
	}
	for _, region := range j.Regions {
		// A node's counts die with it.
		if slices.ContainsFunc(j.Events, func(e history.Event) bool { return e.Do == plan.KillNode && e.Region == region }) {
			continue
		}
		wanted := fmt.Sprintf("success that %s reports: at most %.4g%% above its callers'", region, 100**most)
		if reported, seen, known := j.rates(region); known {
			j.require(reported <= seen+*most, Fail, wanted, fmt.Sprintf("%.1f%% against %.1f%%", 100*reported, 100*seen))
		} else {
			j.require(false, Inconclusive, wanted, "no two answers to compare")
		}
	}
}

// rates returns a region's success as an owner between its first sample and its last:
// by its own counts, and the best that its callers' answers allow. Every call that
// may have reached it counts for it, and only those that it surely failed against it.
func (j *judge) rates(region string) (reported, seen float64, known bool) {
	samples := slices.DeleteFunc(slices.Clone(j.Samples), func(s history.Sample) bool {
		_, answered := s.Regions[region]
		return !answered
	})
	if len(samples) < 2 {
		return 0, 0, false
	}
	first, last := samples[0], samples[len(samples)-1]
	var calls, failures int
	for _, c := range j.Calls {
		owned := j.ownerAt(c.City, c.Start) == region || j.ownerAt(c.City, c.End) == region
		if c.Op != history.Book || !owned || c.Start > last.At || c.Region != region && (c.Rejected() || c.Stale) {
			continue
		}
		// The region has surely counted a call that ended a sample before the last.
		if calls++; j.ratedAtOwner(c) && c.Region == region && c.Failed() && first.At < c.Start && c.End < samples[len(samples)-2].At {
			failures++
		}
	}
	before, after := first.Regions[region], last.Regions[region]
	rate := func(failures, calls int) float64 { return 1 - float64(failures)/float64(max(calls, 1)) }
	return rate(after.OwnerFailures-before.OwnerFailures, after.OwnerCalls-before.OwnerCalls), rate(failures, calls), true
}
