package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (a *app) status() *cobra.Command {
	return a.client("status", "Show the regions, their cities, links and alarms", func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		statuses, failures, err := c.Status(ctx)
		if err != nil {
			return err
		}
		regions := object{}
		for name, s := range statuses {
			regions[name] = message{s}
		}
		return a.print(object{"regions": regions, "unreachable": a.noteUnanswered(failures)}, func(p page) {
			p.line("REGION\tOWNS (EPOCH)\tACTIVE\tDUPLICATE TRIPS\tOWNER SUCCESS\tSECONDARY REJECTS\tPEERS")
			for _, name := range c.Names {
				if s := statuses[name]; s == nil {
					p.line("%s\t?\t?\t?\t?\t?\tno answer", name)
				} else {
					p.line("%s\t%s\t%d\t%d\t%s\t%s\t%s", name, owned(s), s.GetActiveBookings(), s.GetDuplicateActiveTrips(),
						percent(s.OwnerSuccessRate), percent(s.SecondaryRejectRate), peers(s))
				}
			}
			printWarnings(p, c.Names, statuses)
		})
	})
}

// percent shows a rate of the last five minutes, if there were calls in them.
func percent(rate *float64) string {
	if rate == nil {
		return "-"
	}
	return fmt.Sprintf("%.2f%%", 100**rate)
}

func owned(s *onecabv1.GetStatusResponse) string {
	var cities []string
	for _, city := range s.GetCities() {
		if city.GetOwnerRegion() == s.GetRegion() {
			cities = append(cities, fmt.Sprintf("%s (%d)", city.GetId(), city.GetEpoch()))
		}
	}
	return list(cities)
}

func peers(s *onecabv1.GetStatusResponse) string {
	var links []string
	for _, l := range s.GetLinks() {
		links = append(links, l.GetPeer()+" "+linkState(l))
	}
	return list(links)
}

func list(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

func printWarnings(p page, regions []string, statuses map[string]*onecabv1.GetStatusResponse) {
	owners := map[string]string{}
	for _, name := range regions {
		s := statuses[name]
		for _, city := range s.GetCities() {
			if other := owners[city.GetId()]; city.GetOwnerRegion() == name {
				if owners[city.GetId()] = name; other != "" {
					p.line("SPLIT BRAIN: %s and %s both serve %s.", other, name, city.GetId())
				}
			}
		}
		if n := s.GetUnjudgedBookings(); n > 0 {
			p.line("%s has %d bookings that await the reconciler.", name, n)
		}
		if n := s.GetOpenConflicts(); n > 0 && name == slices.Min(slices.Collect(maps.Keys(statuses))) { // all regions hold the same
			p.line("%d conflicts need an operator: onecab conflicts --open", n)
		}
		if n := s.GetUnsettledPayments(); n > 0 {
			p.line("%s has %d payments under way; the longest has waited %.1f s for its turn.", name, n, s.GetPaymentDelaySeconds())
		}
		for _, alarm := range s.GetAlarms() {
			p.line("ALARM in %s: %s, %s: %s", name, alarm.GetKind(), plain(alarm.GetSubject()), plain(alarm.GetMessage()))
		}
	}
}

func linkState(l *onecabv1.Link) string {
	switch {
	case l.GetCutEndTime() != nil:
		fault := strings.Replace(words(l.GetFault(), "LINK_FAULT_"), "drop", "cut", 1)
		return fmt.Sprintf("%s for %v more", fault, time.Until(l.GetCutEndTime().AsTime()).Round(time.Second))
	case !l.GetReachable():
		return "unreachable"
	case l.GetLagSeconds() >= 1:
		return fmt.Sprintf("up but %.0f s behind", l.GetLagSeconds())
	default:
		return "up"
	}
}
