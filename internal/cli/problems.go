package cli

import (
	"fmt"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Past these a backlog is a problem, not work under way.
const (
	mostLag          = 30 * time.Second
	mostPaymentDelay = time.Minute
)

// findProblems lists what is wrong or unknown now. The rates are left out: they cover
// five minutes, and would go on showing a fault that is over.
func findProblems(regions []string, statuses map[string]*onecabv1.GetStatusResponse) []string {
	var (
		problems  = []string{}
		owners    = map[string]string{}
		conflicts int32
	)
	note := func(found bool, format string, args ...any) {
		if found {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	for _, name := range regions {
		s := statuses[name]
		note(s == nil, "%s does not answer.", name)
		note(s != nil && len(s.GetNodes()) == 0, "%s does not report its nodes' health; it runs %s.", name, plain(s.GetVersion()))
		note(s.GetCountsUnknown(), "%s cannot read its database, so its counts and stored alarms are unknown.", name)
		for _, city := range s.GetCities() {
			if other := owners[city.GetId()]; city.GetOwnerRegion() == name {
				owners[city.GetId()] = name
				note(other != "", "SPLIT BRAIN: %s and %s both serve %s.", other, name, city.GetId())
			}
		}
		for _, l := range s.GetLinks() {
			note(!l.GetReachable() || l.GetCutEndTime() != nil || l.GetLagSeconds() > mostLag.Seconds(), "%s sees %s as %s.", name, l.GetPeer(), linkState(l))
		}
		note(s.GetDuplicateActiveTrips() > 0, "%s holds %d riders with two cabs.", name, s.GetDuplicateActiveTrips())
		note(s.GetPaymentDelaySeconds() > mostPaymentDelay.Seconds(), "Payments in %s are behind.", name)
		for _, alarm := range s.GetAlarms() {
			note(true, "ALARM in %s: %s, %s: %s", name, alarm.GetKind(), plain(alarm.GetSubject()), plain(alarm.GetMessage()))
		}
		conflicts = max(conflicts, s.GetOpenConflicts()) // every region holds them all
	}
	for _, city := range statuses[regions[0]].GetCities() {
		note(len(statuses) == len(regions) && owners[city.GetId()] == "", "No region serves %s.", city.GetId())
	}
	note(conflicts > 0, "%d conflicts need an operator: onecab conflicts --open", conflicts)
	return problems
}
