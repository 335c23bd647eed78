package replication

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
)

// stallTimeout is how long a peer that answers pings may go without any of its log being
// applied here before it counts as silent. It outlasts a change of the node that follows the
// log.
const stallTimeout = 5 * time.Second

// ReachHorizon applies each peer's log up to the head that it reports now, for as long as
// that makes progress, and returns the horizon that was thereby reached.
func (r *Replicator) ReachHorizon(ctx context.Context) (ledger.Horizon, error) {
	horizon := ledger.Horizon{Heads: ledger.Cursors{}}
	state, err := r.db.Logs.State(ctx)
	if err != nil {
		return horizon, err
	}
	var mu sync.Mutex
	r.mesh.Each(func(p *peer.Peer) {
		head, heard := r.reachHead(ctx, p)
		heard = heard && !wentBack(head, state.Cursors[p.Name])
		if heard {
			_ = r.relayLostTails(ctx, p, state) // what stays missing is in doubt
		}
		mu.Lock()
		defer mu.Unlock()
		if heard {
			horizon.Heads[p.Name] = head
		} else {
			horizon.Silent = append(horizon.Silent, p.Number)
		}
	})
	slices.Sort(horizon.Silent)
	return horizon, ctx.Err()
}

// reachHead reports false if the peer's log cannot be had.
func (r *Replicator) reachHead(ctx context.Context, p *peer.Peer) (head ledger.Cursor, heard bool) {
	heard = r.retryWhileMoving(ctx, p, func(ctx context.Context) (err error) {
		head, err = askHead(ctx, p, nil)
		return err
	})
	return head, heard && r.retryWhileMoving(ctx, p, func(ctx context.Context) error { return r.awaitCursor(ctx, p.Name, head) })
}

// retryWhileMoving repeats a step until it succeeds, while the peer's log is being applied.
func (r *Replicator) retryWhileMoving(ctx context.Context, p *peer.Peer, step func(context.Context) error) bool {
	var at ledger.Cursor
	for moved := r.scheduler.Now(); p.Reachable() && !r.isDiverged(p) && sched.Since(r.scheduler, moved) < stallTimeout; {
		attempt, cancel := r.scheduler.WithTimeout(ctx, peer.Silence)
		err := step(attempt)
		cancel()
		if err == nil || sched.Sleep(ctx, r.scheduler, retryPause) != nil {
			return err == nil
		}
		if now, err := r.db.Logs.Cursor(ctx, p.Name); err == nil && now != at {
			at, moved = now, r.scheduler.Now()
		}
	}
	return false
}

// wentBack reports whether a peer's head is short of what was applied of its log before the
// head was asked for. Its database was restored then, even if follow has yet to notice.
func wentBack(head, applied ledger.Cursor) bool { return head != applied && head.Compare(applied) <= 0 }

// WasRestored asks a peer for its head, and reports whether that went back.
func (r *Replicator) WasRestored(ctx context.Context, p *peer.Peer) (bool, error) {
	ctx, cancel := r.scheduler.WithTimeout(ctx, stallTimeout)
	defer cancel()
	applied, err := r.db.Logs.Cursor(ctx, p.Name)
	if err != nil {
		return false, err
	}
	head, err := askHead(ctx, p, nil)
	return err == nil && wentBack(head, applied), err
}
