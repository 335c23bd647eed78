package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/internal/link"
)

func (a *app) link() *cobra.Command {
	var cutFor time.Duration
	cut := a.client("cut A B", "Drop all traffic between two regions for a while", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if cutFor <= 0 || cutFor > link.MaxCut {
			return fmt.Errorf("--for must be more than 0 and at most %v", link.MaxCut)
		}
		if err := c.Check(args...); err != nil {
			return err
		}
		if err := a.confirm(ctx, "Drop all traffic between %s and %s for %v? Each will refuse calls for the other's cities.", args[0], args[1], cutFor); err != nil {
			return err
		}
		return a.setLink(ctx, c, args, cutFor)
	})
	cut.Flags().DurationVar(&cutFor, "for", time.Minute, "how long; the cut ends by itself")
	restore := a.client("restore A B", "End a cut early", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		return a.setLink(ctx, c, args, 0)
	})
	return group("link", "Cut and restore the links between regions", cut, restore, a.client("list", "Show every link from both ends", a.listLinks))
}

func (a *app) setLink(ctx context.Context, c *cluster.Cluster, pair []string, cutFor time.Duration) error {
	end := time.Now().Add(cutFor).UTC()
	change, err := c.SetLink(ctx, pair[0], pair[1], cutFor)
	if err != nil {
		return err
	}
	result := object{"regions": pair, "cut": cutFor > 0, "endTime": end, "noticed": change.Settled, "unreachable": a.noteUnanswered(change.Untold)}
	return a.print(result, func(p page) {
		switch {
		case cutFor > 0:
			p.line("The link between %s and %s is cut until %s.", pair[0], pair[1], end.Format(time.TimeOnly+"Z"))
		case change.Settled:
			p.line("%s and %s reach each other.", pair[0], pair[1])
		default:
			p.line("The cut is lifted where it could be, but %s and %s do not reach each other yet.", pair[0], pair[1])
		}
	})
}

func (a *app) listLinks(ctx context.Context, c *cluster.Cluster, _ []string) error {
	statuses, failures, err := c.Status(ctx)
	if err != nil {
		return err
	}
	links := []object{}
	for _, name := range c.Names {
		for _, l := range statuses[name].GetLinks() {
			row := object{"region": name, "peer": l.GetPeer(), "reachable": l.GetReachable(), "lagSeconds": l.GetLagSeconds(), "cut": l.GetCutEndTime() != nil}
			if l.GetCutEndTime() != nil {
				row["cutEndTime"] = l.GetCutEndTime().AsTime()
			}
			links = append(links, row)
		}
	}
	return a.print(object{"links": links, "unreachable": a.noteUnanswered(failures)}, func(p page) {
		p.line("REGION\tPEER\tSTATE\tLAG")
		for _, name := range c.Names {
			for _, l := range statuses[name].GetLinks() {
				p.line("%s\t%s\t%s\t%.1f s", name, l.GetPeer(), linkState(l), l.GetLagSeconds())
			}
		}
	})
}
