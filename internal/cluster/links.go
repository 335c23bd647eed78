package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onecab/onecab/internal/wake"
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

// SetLink cuts the link between two regions for a while, or restores it if that
// is zero, and waits for them to notice.
func (c *Cluster) SetLink(ctx context.Context, a, b string, cutFor time.Duration) (change LinkChange, err error) {
	if err := c.Check(a, b); err != nil {
		return change, err
	}
	if a == b {
		return change, fmt.Errorf("a link joins two different regions, not %s and itself", a)
	}
	other := map[string]string{a: b, b: a}
	told, untold, err := Ask(ctx, []string{a, b}, answerTimeout, func(ctx context.Context, region string) (any, error) {
		if cutFor == 0 {
			return c.At(region).RestoreLink(ctx, &onecabv1.RestoreLinkRequest{Peer: other[region]})
		}
		return c.At(region).CutLink(ctx, &onecabv1.CutLinkRequest{Peer: other[region], Duration: durationpb.New(cutFor)})
	})
	if change.Untold = untold; err != nil || cutFor == 0 && len(untold) > 0 {
		return change, err
	}
	timeout := settleTimeout
	if cutFor > 0 {
		timeout = min(timeout, cutFor)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	change.Settled = true
	for region := range told {
		noticed := c.AwaitLinks(ctx, region, func(l *onecabv1.Link) bool {
			return l.GetPeer() != other[region] || l.GetReachable() == (cutFor == 0)
		})
		change.Settled = change.Settled && noticed == nil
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
