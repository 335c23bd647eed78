package replication

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
)

// watchSplits catches up with former owners where following their logs will not.
func (r *Replicator) watchSplits(ctx context.Context) {
	for sched.Sleep(ctx, r.scheduler, peer.Pulse) == nil {
		state, err := r.db.Logs.State(ctx)
		if err != nil {
			continue
		}
		for _, p := range r.mesh.Peers {
			if !p.Reachable() {
				continue
			}
			if err := cmp.Or(r.relayLostTails(ctx, p, state), r.closeSkippedSplits(ctx, p, state)); err != nil && ctx.Err() == nil {
				slog.Warn("could not catch up with a former owner", "peer", p.Name, "error", err)
			}
		}
	}
}

// relayLostTails fetches from a peer that has more of the log of an unreachable region
// which has lost a city by failover, or owns none. That region may never return, and a
// booking that ended in the tail of its log would otherwise look active here for good.
func (r *Replicator) relayLostTails(ctx context.Context, p *peer.Peer, state ledger.State) error {
	for _, theirs := range p.Status().Report.GetCursors() {
		region := theirs.GetRegion()
		if region == r.db.Ledger.Region() || r.mesh.Peer(region).Reachable() || ledger.CursorFromWire(theirs).Compare(state.Cursors[region]) <= 0 {
			continue
		}
		if slices.ContainsFunc(state.Splits, func(s ledger.Split) bool { return s.Former == region }) || len(state.Tenures.OwnedBy(region)) == 0 {
			_, err := r.Fetch(ctx, p, false)
			return err
		}
	}
	return nil
}

// closeSkippedSplits heals the splits of a former owner whose record of the
// failover was never read here, because a third region's fetch led past it. That
// the owner knew, before a head that is applied here, proves as much.
func (r *Replicator) closeSkippedSplits(ctx context.Context, former *peer.Peer, state ledger.State) error {
	known := ledger.TenuresFromWire(former.Status().Report.GetTenures())
	over := func(s ledger.Split) bool {
		return s.Former == former.Name && slices.ContainsFunc(known, func(t ledger.Tenure) bool { return t.City == s.City && t.Epoch >= s.Epoch })
	}
	if !slices.ContainsFunc(state.Splits, over) || r.isDiverged(former) || len(r.CatchUp(ctx, former.Name)) > 0 {
		return nil
	}
	return r.commit(ctx, &ledger.Adopt{From: former.Name, Tenures: known, Partial: true})
}
