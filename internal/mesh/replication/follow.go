package replication

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// sendGap gathers a busy region's records. Sent one by one, each of its commits would
// cost it a read for every peer, and every peer a commit.
const sendGap = 10 * time.Millisecond

// follow keeps one peer's log applied.
func (r *Replicator) follow(ctx context.Context, p *peer.Peer) {
	routes := r.hub.Watch(wake.Routes)
	defer routes.Close()
	for ctx.Err() == nil {
		err := r.stream(ctx, p)
		if errors.Is(err, ledger.ErrBehind) {
			slog.Info("behind the peer's retained log; fetching everything", "peer", p.Name)
			_, err = r.Fetch(ctx, p, true)
		}
		pause := retryPause
		switch {
		case err == nil:
			continue
		case errors.Is(err, peer.ErrUnreachable):
			pause = peer.Silence
		case errors.Is(err, ledger.ErrDiverged):
			pause = time.Second
			r.markDiverged(ctx, p)
		case ctx.Err() == nil:
			slog.Debug("the peer's stream broke off", "peer", p.Name, "error", err)
		}
		_ = routes.Wait(ctx, pause)
	}
}

func (r *Replicator) isDiverged(p *peer.Peer) bool {
	_, diverged := r.diverged.Load(p.Name)
	return diverged
}

func (r *Replicator) markDiverged(ctx context.Context, p *peer.Peer) {
	if _, known := r.diverged.Swap(p.Name, true); !known {
		slog.Error("the peer's log has lost or rewritten its history", "peer", p.Name)
	}
	_ = r.store.RaiseAlarm(ctx, ledger.Alarm{ // tried again each second
		Kind: AlarmDiverged, Subject: p.Name,
		Message: "its log no longer holds what was read from it, so nothing more is applied; run: onecab region recover " + p.Name,
	})
}

// stream applies a peer's log from the stored cursor until something fails.
func (r *Replicator) stream(ctx context.Context, p *peer.Peer) error {
	client, reachable := p.Client()
	if !reachable {
		return peer.ErrUnreachable
	}
	after, err := r.store.Cursor(ctx, p.Name)
	if err != nil {
		return err
	}
	open := func(ctx context.Context) (grpc.ServerStreamingClient[peerv1.FollowResponse], error) {
		return client.Follow(ctx, &peerv1.FollowRequest{After: after.Wire(p.Name)})
	}
	// Each message is decoded while the last is being committed.
	var applying errgroup.Group
	first := true
	err = receive(ctx, peer.Silence, open, func(m *peerv1.FollowResponse) error {
		next := decode(m.GetRecords())
		if err := applying.Wait(); err != nil {
			return err
		}
		applying.Go(func() error {
			if err := r.apply(ctx, next); err != nil || !first {
				return err
			}
			first = false
			r.diverged.Delete(p.Name)
			return r.store.ClearAlarms(ctx, p.Name, AlarmDiverged)
		})
		return nil
	})
	return cmp.Or(applying.Wait(), err)
}

// Follow serves the region's log to a peer.
func (r *Replicator) Follow(req *peerv1.FollowRequest, stream grpc.ServerStreamingServer[peerv1.FollowResponse]) error {
	ctx, self := stream.Context(), r.store.Region()
	stream = impatient[peerv1.FollowResponse]{stream, readerSilence}
	written := r.hub.Watch(wake.Log(self))
	defer written.Close()
	var sent time.Time
	for after := ledger.CursorFromWire(req.GetAfter()); ctx.Err() == nil; {
		records, err := r.store.Records(ctx, self, after)
		if errors.Is(err, ledger.ErrDiverged) {
			r.markRestored(ctx, auth.Caller(ctx).Subject, after)
		}
		if err = cmp.Or(err, r.mesh.Ready()); err != nil {
			return toWire(err)
		}
		if len(records) > 0 || time.Since(sent) >= peer.Pulse/2 {
			if err := stream.Send(&peerv1.FollowResponse{Records: ledger.RecordsToWire(records)}); err != nil {
				return err
			}
			sent = time.Now()
		}
		if len(records) == 0 {
			_ = written.Wait(ctx, peer.Pulse)
		} else if after = records[len(records)-1].At; !storage.MayContinue(records) {
			_ = wake.Sleep(ctx, sendGap)
		}
	}
	return ctx.Err()
}

// markRestored ignores failures: the witness asks again each second.
func (r *Replicator) markRestored(ctx context.Context, witness string, read ledger.Cursor) {
	self := r.store.Region()
	_ = r.store.RaiseAlarm(ctx, ledger.Alarm{
		Kind: AlarmRestored, Subject: self,
		Message: witness + " has read more of this region's log than its database holds; run: onecab region recover " + self,
	})
	// A recovery that ended just now has already cleared its alarms.
	if head, _ := r.store.Cursor(ctx, self); head.Incarnation > read.Incarnation {
		_ = r.store.ClearAlarms(ctx, self, AlarmRestored)
	}
}
