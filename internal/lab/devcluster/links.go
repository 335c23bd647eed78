package devcluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const pollEvery = 50 * time.Millisecond

var faultWords = map[onecabv1.LinkFault]string{
	onecabv1.LinkFault_LINK_FAULT_DROP:          "cut",
	onecabv1.LinkFault_LINK_FAULT_DROP_OUTBOUND: "cut one way",
	onecabv1.LinkFault_LINK_FAULT_DROP_INBOUND:  "cut one way",
	onecabv1.LinkFault_LINK_FAULT_DELAY:         "delayed",
}

// awaitLinks returns once every region answers and reaches its peers. A cut that
// outlasted the last run is no reason to wait, and is named.
func (c *Cluster) awaitLinks(ctx context.Context) error {
	var missing []string
	for {
		statuses, _, _ := c.Status(ctx) // describeLinks names those that did not answer
		if ctx.Err() == nil {
			var cuts []string
			if cuts, missing = describeLinks(c.Names, statuses); len(missing) == 0 {
				for _, cut := range cuts {
					c.sayf("%s", cut)
				}
				return nil
			}
		}
		if wake.Sleep(ctx, pollEvery) != nil {
			return fmt.Errorf("%w (%s)", context.Cause(ctx), strings.Join(missing, "; "))
		}
	}
}

// describeLinks describes the links that are cut, and what else keeps the regions apart.
// One end is enough to store a cut, and the other then only finds its peer gone.
func describeLinks(regions []string, statuses map[string]*onecabv1.GetStatusResponse) (cuts, missing []string) {
	cutAt := func(region, peer string) bool {
		return slices.ContainsFunc(statuses[region].GetLinks(), func(l *onecabv1.Link) bool { return l.GetPeer() == peer && l.GetCutEndTime() != nil })
	}
	for _, region := range regions {
		if statuses[region] == nil {
			missing = append(missing, region+" does not answer")
		}
		for _, l := range statuses[region].GetLinks() {
			switch peer := l.GetPeer(); {
			case cutAt(peer, region) && (peer < region || !cutAt(region, peer)): // the peer's end names it
			case cutAt(region, peer):
				cuts = append(cuts, fmt.Sprintf("The link between %[1]s and %[2]s is still %[3]s, for %[4]v more; onecab link restore %[1]s %[2]s ends that",
					region, peer, faultWords[l.GetFault()], time.Until(l.GetCutEndTime().AsTime()).Round(time.Second)))
			case !l.GetReachable():
				missing = append(missing, region+" cannot reach "+peer)
			}
		}
	}
	return cuts, missing
}
