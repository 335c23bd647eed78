package replication

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// fillGaps fetches what following the peers' logs will never bring.
func (r *Replicator) fillGaps(ctx context.Context) {
	for sched.Sleep(ctx, r.scheduler, peer.Pulse) == nil {
		asOf := r.db.Ledger.Now()
		state, err := r.db.Logs.State(ctx)
		if err != nil {
			continue
		}
		for _, p := range r.mesh.Peers {
			err := r.finishFetch(ctx, p, state, asOf)
			if p.Reachable() {
				err = cmp.Or(err, r.relayLostTails(ctx, p, state), r.closeSkippedSplits(ctx, p, state))
			}
			if err != nil && ctx.Err() == nil {
				slog.Warn("could not catch up with a peer", "peer", p.Name, "error", err)
			}
		}
	}
}

// mayBeLost reports whether the others go on without an unreachable region, so that it
// need never return: it has lost a city by failover, or owns none.
func (r *Replicator) mayBeLost(region string, state ledger.State) bool {
	return region != r.db.Ledger.Region() && !r.mesh.Peer(region).Reachable() &&
		(slices.ContainsFunc(state.Splits, func(s ledger.Split) bool { return s.Former == region }) || len(state.Tenures.OwnedBy(region)) == 0)
}

// finishFetch begins a fetch of everything that is due, or abandons one that cannot finish.
func (r *Replicator) finishFetch(ctx context.Context, p *peer.Peer, state ledger.State, asOf time.Time) error {
	switch {
	case state.Fetching.IsDue(p.Name, asOf) && p.Reachable():
		return r.fetchEverythingOnce(ctx, p)
	case state.Fetching.BrokeOff(p.Name, asOf) && r.mayBeLost(p.Name, state):
		return r.commit(ctx, &ledger.AbandonFetch{From: p.Name})
	}
	return nil
}

// fetchEverythingOnce keeps this loop and follow from fetching from one peer at once. If
// the other does already, it only pauses.
func (r *Replicator) fetchEverythingOnce(ctx context.Context, p *peer.Peer) error {
	if _, already := r.fetching.Swap(p.Name, true); already {
		return sched.Sleep(ctx, r.scheduler, peer.Pulse)
	}
	defer r.fetching.Delete(p.Name)
	slog.Info("behind the peer's retained log; fetching everything", "peer", p.Name)
	_, err := r.Fetch(ctx, p, true)
	return err
}

// relayLostTails fetches from a peer that has more of a lost region's log. A booking that
// ended in the tail of that log would otherwise look active here for good.
func (r *Replicator) relayLostTails(ctx context.Context, p *peer.Peer, state ledger.State) (err error) {
	if slices.ContainsFunc(p.Status().Report.GetCursors(), func(theirs *peerv1.Cursor) bool {
		return ledger.CursorFromWire(theirs).Compare(state.Cursors[theirs.GetRegion()]) > 0 && r.mayBeLost(theirs.GetRegion(), state)
	}) {
		_, err = r.Fetch(ctx, p, false)
	}
	return err
}

// closeSkippedSplits heals the splits that were missed because a fetch from a third region
// moved our cursor past the former owner's record of the failover. It is enough that the
// former owner reports the new tenure, and that its log is then applied up to its head.
func (r *Replicator) closeSkippedSplits(ctx context.Context, former *peer.Peer, state ledger.State) error {
	known := ledger.TenuresFromWire(former.Status().Report.GetTenures())
	over := func(s ledger.Split) bool {
		return s.Former == former.Name && slices.ContainsFunc(known, func(t ledger.Tenure) bool { return t.City == s.City && t.Epoch >= s.Epoch })
	}
	if !slices.ContainsFunc(state.Splits, over) || r.isDiverged(former) || len(r.CatchUp(ctx, former.Name)) > 0 {
		return nil
	}
	return r.commit(ctx, &ledger.AdoptCursors{From: former.Name, Tenures: known, Partial: true})
}
