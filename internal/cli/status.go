package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (a *app) status() *cobra.Command {
	var check bool
	cmd := a.client("status", "Show the regions, their cities, nodes, links and alarms", func(ctx context.Context, c *cluster.Cluster, _ []string) error {
		statuses, failures, err := c.Status(ctx)
		if err != nil {
			return err
		}
		regions := object{}
		for name, s := range statuses {
			regions[name] = message{s}
		}
		problems := findProblems(c.Names, statuses)
		err = a.print(object{"regions": regions, "unreachable": a.noteUnanswered(failures), "problems": problems}, func(p page) {
			printRegions(p, c.Names, statuses)
			printNodes(p, c.Names, statuses)
			for _, line := range slices.Concat(workUnderWay(c.Names, statuses), problems) {
				p.line("%s", line)
			}
		})
		if err == nil && check && len(problems) > 0 {
			err = errors.New("not all is well")
		}
		return err
	})
	cmd.Flags().BoolVar(&check, "check", false, "exit with status 1 unless all is well")
	return cmd
}

func printRegions(p page, regions []string, statuses map[string]*onecabv1.GetStatusResponse) {
	p.line("REGION\tOWNS (EPOCH)\tACTIVE\tDUPLICATE TRIPS\tOWNER SUCCESS\tSECONDARY REJECTS\tPEERS")
	for _, name := range regions {
		s, counts := statuses[name], "?\t?"
		if s == nil {
			p.line("%s\t?\t?\t?\t?\t?\tno answer", name)
			continue
		}
		if !s.GetCountsUnknown() {
			counts = fmt.Sprintf("%d\t%d", s.GetActiveBookings(), s.GetDuplicateActiveTrips())
		}
		p.line("%s\t%s\t%s\t%s\t%s\t%s", name, owned(s), counts, percent(s.OwnerSuccessRate), percent(s.SecondaryRejectRate), peers(s))
	}
}

func printNodes(p page, regions []string, statuses map[string]*onecabv1.GetStatusResponse) {
	p.line("\nNODE\tREGION\tVERSION\tFORMAT\tTOPOLOGY\tCOMMITS\tREDIS\tCLOCK")
	for _, name := range regions {
		for _, n := range statuses[name].GetNodes() {
			id, state := plain(n.GetId()), "?\t?\t?"
			if n.GetLeading() && !n.GetSilent() {
				id += " (leads)"
			}
			if !n.GetSilent() {
				state = fmt.Sprintf("%s\t%s\t%+.1f s", okUnless(n.GetCommitProblem()), okUnless(n.GetRedisProblem()), math.Round(10*n.GetClockOffsetSeconds())/10+0)
			}
			p.line("%s\t%s\t%s\t%d\t%s\t%s", id, name, plain(n.GetVersion()), n.GetFormat(), plain(n.GetTopology()), state)
		}
	}
	p.line("")
}

func okUnless(problem string) string {
	if problem != "" {
		return "FAILING"
	}
	return "ok"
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

func workUnderWay(regions []string, statuses map[string]*onecabv1.GetStatusResponse) (lines []string) {
	for _, name := range regions {
		s := statuses[name]
		if lagging := s.GetLagging(); len(lagging) > 0 && len(s.GetNodes()) > 0 {
			lines = append(lines, fmt.Sprintf("%s understands format %d, which these lack: %s.", name, s.GetNodes()[0].GetFormat(), plain(list(lagging))))
		}
		if n := s.GetUnjudgedBookings(); n > 0 {
			lines = append(lines, fmt.Sprintf("%s has %d bookings that await the reconciler.", name, n))
		}
		if n := s.GetUnsettledPayments(); n > 0 {
			lines = append(lines, fmt.Sprintf("%s has %d payments under way; the longest has waited %.1f s for its turn.", name, n, s.GetPaymentDelaySeconds()))
		}
	}
	return lines
}

func linkState(l *onecabv1.Link) string {
	switch {
	case l.GetCutEndTime() != nil:
		fault := strings.Replace(words(l.GetFault(), "LINK_FAULT_"), "drop", "cut", 1)
		return fmt.Sprintf("%s for %v more", fault, time.Until(l.GetCutEndTime().AsTime()).Round(time.Second))
	case l.GetProblem() != "":
		return "sick"
	case !l.GetReachable():
		return "unreachable"
	case l.GetLagSeconds() >= 1:
		return fmt.Sprintf("up but %.0f s behind", l.GetLagSeconds())
	default:
		return "up"
	}
}
