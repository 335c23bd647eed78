package replication

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// barrierTimeout keeps a slow peer from holding up a city's offers.
const barrierTimeout = time.Second

// Barrier has each reachable peer apply our log, and then applies theirs. After
// it, of two bookings of one rider in two regions, both owners know both. It
// returns our position that the peers have seen.
func (r *Replicator) Barrier(ctx context.Context) (int64, error) {
	head, err := r.store.Cursor(ctx, r.store.Region())
	if err != nil {
		return 0, err
	}
	r.mesh.Each(func(p *peer.Peer) {
		if p.Conn() != nil && r.exchange(ctx, p, head.Wire(r.store.Region())) != nil {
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
	ctx, cancel := context.WithTimeout(ctx, barrierTimeout)
	defer cancel()
	theirs, err := askHead(ctx, p, ours)
	if err != nil {
		return err
	}
	return r.store.AwaitCursor(ctx, p.Name, theirs)
}

func askHead(ctx context.Context, p *peer.Peer, ours *peerv1.Cursor) (ledger.Cursor, error) {
	client, reachable := p.Client()
	if !reachable {
		return ledger.Cursor{}, peer.ErrUnreachable
	}
	res, err := client.Barrier(ctx, &peerv1.BarrierRequest{Head: ours})
	return ledger.CursorFromWire(res.GetHead()), err
}

// ServeBarrier answers a peer's Barrier or CatchUp.
func (r *Replicator) ServeBarrier(ctx context.Context, req *peerv1.BarrierRequest) (*peerv1.BarrierResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, peer.Silence) // no peer waits longer
	defer cancel()
	if theirs := req.GetHead(); theirs != nil {
		if err := r.store.AwaitCursor(ctx, theirs.GetRegion(), ledger.CursorFromWire(theirs)); err != nil {
			return nil, err
		}
	}
	head, err := r.store.Cursor(ctx, r.store.Region())
	return &peerv1.BarrierResponse{Head: head.Wire(r.store.Region())}, err
}
