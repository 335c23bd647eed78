package replication

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// barrierTimeout keeps a slow peer from holding up a city's offers.
const barrierTimeout = time.Second

// Barrier has each reachable peer apply our log, and then applies theirs. After
// it, of two bookings of one rider in two regions, both owners know both. It
// returns our position that the peers have seen.
func (r *Replicator) Barrier(ctx context.Context) (int64, error) {
	head, err := r.db.Logs.Cursor(ctx, r.db.Ledger.Region())
	if err != nil {
		return 0, err
	}
	r.mesh.Each(func(p *peer.Peer) {
		if p.Reachable() && r.exchange(ctx, p, head.Wire(r.db.Ledger.Region())) != nil {
			r.metrics.BarrierTimedOut(ctx, p.Name)
		}
	})
	return head.Position, ctx.Err()
}

// CatchUp applies the logs of some peers, or of all, up to now, so that a read
// here sees their writes. It returns those for which that failed in the time allowed.
func (r *Replicator) CatchUp(ctx context.Context, only ...string) (missing []string) {
	var mu sync.Mutex
	r.mesh.Each(func(p *peer.Peer) {
		if (len(only) == 0 || slices.Contains(only, p.Name)) && r.exchange(ctx, p, nil) != nil {
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, p.Name)
		}
	})
	slices.Sort(missing)
	return missing
}

func (r *Replicator) exchange(ctx context.Context, p *peer.Peer, ours *peerv1.Cursor) error {
	ctx, cancel := r.scheduler.WithTimeout(ctx, barrierTimeout)
	defer cancel()
	theirs, err := askHead(ctx, p, ours)
	if err != nil {
		return err
	}
	return r.awaitCursor(ctx, p.Name, theirs)
}

func askHead(ctx context.Context, p *peer.Peer, ours *peerv1.Cursor) (ledger.Cursor, error) {
	client, err := p.Client()
	if err != nil {
		return ledger.Cursor{}, err
	}
	res, err := client.Barrier(ctx, &peerv1.BarrierRequest{Head: ours})
	return ledger.CursorFromWire(res.GetHead()), err
}

// ServeBarrier answers a peer's Barrier or CatchUp.
func (r *Replicator) ServeBarrier(ctx context.Context, req *peerv1.BarrierRequest) (*peerv1.BarrierResponse, error) {
	ctx, cancel := r.scheduler.WithTimeout(ctx, peer.Silence) // no peer waits longer
	defer cancel()
	if theirs := req.GetHead(); theirs != nil {
		if err := r.awaitCursor(ctx, theirs.GetRegion(), ledger.CursorFromWire(theirs)); err != nil {
			return nil, err
		}
	}
	head, err := r.db.Logs.Cursor(ctx, r.db.Ledger.Region())
	return &peerv1.BarrierResponse{Head: head.Wire(r.db.Ledger.Region())}, err
}

// awaitCursor returns once a region's log is applied up to a record.
func (r *Replicator) awaitCursor(ctx context.Context, region string, want ledger.Cursor) error {
	applied := r.hub.Watch(wake.Log(region))
	defer applied.Close()
	for {
		if at, err := r.db.Logs.Cursor(ctx, region); err != nil || at.Compare(want) >= 0 {
			return err
		}
		if err := applied.Wait(ctx, storage.PollEvery); err != nil {
			return err
		}
	}
}
