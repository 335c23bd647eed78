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

// watchSplits looks after the splits that following the former owner's log will not heal.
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

// relayLostTails fetches from a peer that has more of the log of a region that
// lost a city and cannot be reached. It may never return, and a booking that ended
// in its tail would otherwise look active here for good.
func (r *Replicator) relayLostTails(ctx context.Context, p *peer.Peer, state ledger.State) (err error) {
	theirs := ledger.CursorsFromWire(p.Status().Report.GetCursors())
	ahead := func(s ledger.Split) bool {
		return !r.mesh.Peer(s.Former).Reachable() && theirs[s.Former].Compare(state.Cursors[s.Former]) > 0
	}
	if slices.ContainsFunc(state.Splits, ahead) {
		_, err = r.Fetch(ctx, p, false)
	}
	return err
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
