package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// settleTimeout is well above the silence after which regions notice a cut.
	settleTimeout = 6 * time.Second
	pollEvery     = 50 * time.Millisecond
)

// LinkChange is the result of cutting or restoring a link.
type LinkChange struct {
	// Untold are those of the two regions that did not answer.
	Untold map[string]error
	// Settled says that the regions that were told have noticed.
	Settled bool
}

// Cut is a fault of the link between two regions. It drops everything, unless
// OneWay or Delay says otherwise.
type Cut struct {
	From, To string
	// For is how long the fault lasts. Zero restores the link.
	For time.Duration
	// OneWay drops only the connections that From opens.
	OneWay bool
	// Delay is added to each round trip, and nothing is dropped.
	Delay time.Duration
}

// at returns the region at the link's other end, and the fault as one end is to store it.
func (cut Cut) at(end string) (peer string, fault onecabv1.LinkFault) {
	peer, fault = cut.To, onecabv1.LinkFault_LINK_FAULT_DROP_OUTBOUND
	if end == cut.To {
		peer, fault = cut.From, onecabv1.LinkFault_LINK_FAULT_DROP_INBOUND
	}
	switch {
	case cut.Delay > 0:
		fault = onecabv1.LinkFault_LINK_FAULT_DELAY
	case !cut.OneWay:
		fault = onecabv1.LinkFault_LINK_FAULT_DROP
	}
	return peer, fault
}

// Tell stores a cut in the regions at its ends, and returns those that did not
// answer. It fails if neither did.
func (c *Cluster) Tell(ctx context.Context, cut Cut) (untold map[string]error, err error) {
	if err := c.Check(cut.From, cut.To); err != nil {
		return nil, err
	}
	if cut.From == cut.To {
		return nil, fmt.Errorf("a link joins two different regions, not %s and itself", cut.From)
	}
	_, untold, err = Ask(ctx, []string{cut.From, cut.To}, answerTimeout, func(ctx context.Context, end string) (any, error) {
		peer, fault := cut.at(end)
		if cut.For == 0 {
			return c.At(end).RestoreLink(ctx, &onecabv1.RestoreLinkRequest{Peer: peer})
		}
		return c.At(end).CutLink(ctx, &onecabv1.CutLinkRequest{Peer: peer, Duration: durationpb.New(cut.For), Fault: fault, Delay: durationpb.New(cut.Delay)})
	})
	return untold, err
}

// SetLink cuts the link between two regions for a while, or restores it if that
// is zero, and waits for them to notice.
func (c *Cluster) SetLink(ctx context.Context, a, b string, cutFor time.Duration) (LinkChange, error) {
	return c.Apply(ctx, Cut{From: a, To: b, For: cutFor})
}

// Apply is Tell, and then waits for the regions to notice.
func (c *Cluster) Apply(ctx context.Context, cut Cut) (change LinkChange, err error) {
	if change.Untold, err = c.Tell(ctx, cut); err != nil || cut.For == 0 && len(change.Untold) > 0 {
		return change, err
	}
	ctx, cancel := context.WithTimeout(ctx, min(settleTimeout, cmp.Or(cut.For, settleTimeout)))
	defer cancel()
	change.Settled = true
	for _, end := range []string{cut.From, cut.To} {
		peer, _ := cut.at(end)
		reachable := cut.For == 0 || cut.Delay > 0 || cut.OneWay && end == cut.To
		noticed := func(l *onecabv1.Link) bool { return l.GetPeer() != peer || l.GetReachable() == reachable }
		change.Settled = change.Settled && (change.Untold[end] != nil || c.AwaitLinks(ctx, end, noticed) == nil)
	}
	return change, nil
}

// AwaitLinks returns once a region answers, and all its links satisfy ok.
func (c *Cluster) AwaitLinks(ctx context.Context, region string, ok func(*onecabv1.Link) bool) error {
	for {
		status, err := c.At(region).GetStatus(ctx, &onecabv1.GetStatusRequest{})
		if err == nil && !slices.ContainsFunc(status.GetLinks(), func(l *onecabv1.Link) bool { return !ok(l) }) {
			return nil
		}
		if err := wake.Sleep(ctx, pollEvery); err != nil {
			return context.Cause(ctx)
		}
	}
}
