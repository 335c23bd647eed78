package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/mesh/link"
)

func (a *app) link() *cobra.Command {
	var fault cluster.Cut
	cut := a.client("cut A B", "Drop or delay the traffic between two regions for a while", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		switch fault.From, fault.To = args[0], args[1]; {
		case fault.For <= 0 || fault.For > link.MaxCut:
			return fmt.Errorf("--for must be more than 0 and at most %v", link.MaxCut)
		case fault.Delay < 0 || fault.Delay > link.MaxDelay:
			return fmt.Errorf("--delay must be from 0 to %v", link.MaxDelay)
		}
		if err := c.Check(args...); err != nil {
			return err
		}
		question := fmt.Sprintf("Drop all traffic between %s and %s for %v? Each will refuse calls for the other's cities.", args[0], args[1], fault.For)
		if fault.OneWay {
			question = fmt.Sprintf("Keep %s from calling %s for %v? It will refuse calls for that region's cities.", args[0], args[1], fault.For)
		} else if fault.Delay > 0 {
			question = fmt.Sprintf("Add %v to each round trip between %s and %s for %v?", fault.Delay, args[0], args[1], fault.For)
		}
		if err := a.confirm(ctx, "%s", question); err != nil {
			return err
		}
		return a.setLink(ctx, c, fault)
	})
	cut.Flags().DurationVar(&fault.For, "for", time.Minute, "how long; the cut ends by itself")
	cut.Flags().BoolVar(&fault.OneWay, "one-way", false, "drop only the connections that A opens to B")
	cut.Flags().DurationVar(&fault.Delay, "delay", 0, "drop nothing, but add this to each round trip")
	cut.MarkFlagsMutuallyExclusive("one-way", "delay")
	restore := a.client("restore A B", "End a cut early", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		return a.setLink(ctx, c, cluster.Cut{From: args[0], To: args[1]})
	})
	return group("link", "Cut and restore the links between regions", cut, restore, a.client("list", "Show every link from both ends", a.listLinks))
}

func (a *app) setLink(ctx context.Context, c *cluster.Cluster, cut cluster.Cut) error {
	pair, end := []string{cut.From, cut.To}, time.Now().Add(cut.For).UTC()
	change, err := c.Apply(ctx, cut)
	if err != nil {
		return err
	}
	result := object{"regions": pair, "cut": cut.For > 0, "endTime": end, "noticed": change.Settled, "unreachable": a.noteUnanswered(change.Untold)}
	return a.print(result, func(p page) {
		switch until := end.Format(time.TimeOnly + "Z"); {
		case cut.OneWay:
			p.line("%s cannot call %s until %s.", pair[0], pair[1], until)
		case cut.Delay > 0:
			p.line("Round trips between %s and %s take %v more until %s.", pair[0], pair[1], cut.Delay, until)
		case cut.For > 0:
			p.line("The link between %s and %s is cut until %s.", pair[0], pair[1], until)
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
				row["cutEndTime"], row["fault"] = l.GetCutEndTime().AsTime(), l.GetFault().String()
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
