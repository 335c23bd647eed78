package replication

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// sendGap is a pause that lets a busy region's records gather into one message. Otherwise each
// commit would cost it a read for every peer, and every peer a commit.
const sendGap = 10 * time.Millisecond

// follow keeps one peer's log applied.
func (r *Replicator) follow(ctx context.Context, p *peer.Peer) {
	routes := r.hub.Watch(wake.Routes)
	defer routes.Close()
	for ctx.Err() == nil {
		err := r.stream(ctx, p)
		if errors.Is(err, ledger.ErrBehind) {
			err = r.fetchEverythingOnce(ctx, p)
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
	_ = r.db.Alarms.RaiseAlarm(ctx, ledger.Alarm{ // tried again each second
		Kind: AlarmDiverged, Subject: p.Name,
		Message: "its log no longer holds what was read from it, so nothing more is applied; run: onecab region recover " + p.Name,
	})
}

// stream applies a peer's log from the stored cursor until something fails.
func (r *Replicator) stream(ctx context.Context, p *peer.Peer) error {
	client, err := p.Client()
	if err != nil {
		return err
	}
	after, err := r.db.Logs.Cursor(ctx, p.Name)
	if err != nil {
		return err
	}
	open := func(ctx context.Context) (grpc.ServerStreamingClient[peerv1.FollowResponse], error) {
		return client.Follow(ctx, &peerv1.FollowRequest{After: after.Wire(p.Name)})
	}
	// Each message is decoded while the last is being committed.
	var (
		applying = sched.NewGroup(r.scheduler)
		failed   error
		first    = true
	)
	err = receive(ctx, r.scheduler, peer.Silence, open, func(m *peerv1.FollowResponse) error {
		next := decode(m.GetRecords())
		if applying.Wait(); failed != nil {
			return failed
		}
		if first { // the peer's log continues from our cursor
			first = false
			r.diverged.Delete(p.Name)
			if err := r.db.Alarms.ClearAlarms(ctx, p.Name, AlarmDiverged); err != nil {
				return err
			}
		}
		if len(next.records) > 0 {
			applying.Go(func() { failed = r.apply(ctx, next) })
		}
		return nil
	})
	applying.Wait()
	return cmp.Or(failed, err)
}

// ServeFollow serves the region's log to a peer.
func (r *Replicator) ServeFollow(req *peerv1.FollowRequest, stream grpc.ServerStreamingServer[peerv1.FollowResponse]) error {
	ctx, self := stream.Context(), r.db.Ledger.Region()
	written := r.hub.Watch(wake.Log(self))
	defer written.Close()
	var sent time.Time
	for after := ledger.CursorFromWire(req.GetAfter()); ctx.Err() == nil; {
		records, err := r.db.Logs.Records(ctx, self, after)
		if errors.Is(err, ledger.ErrDiverged) {
			r.markRestored(ctx, auth.Caller(ctx).Subject, after)
		}
		if err = cmp.Or(err, r.mesh.Ready()); err != nil {
			return toWire(err)
		}
		if len(records) > 0 || sched.Since(r.scheduler, sent) >= peer.Pulse/2 {
			if err := stream.Send(&peerv1.FollowResponse{Records: ledger.RecordsToWire(records)}); err != nil {
				return err
			}
			sent = r.scheduler.Now()
		}
		if len(records) == 0 {
			_ = written.Wait(ctx, peer.Pulse)
		} else if after = records[len(records)-1].At; !storage.MayContinue(records) {
			_ = sched.Sleep(ctx, r.scheduler, sendGap)
		}
	}
	return ctx.Err()
}

// markRestored raises the alarm that the database was restored, because a peer, the witness,
// has read records that it lacks. Failures are ignored: the peer asks again each second.
func (r *Replicator) markRestored(ctx context.Context, witness string, read ledger.Cursor) {
	self := r.db.Ledger.Region()
	_ = r.db.Alarms.RaiseAlarm(ctx, ledger.Alarm{
		Kind: AlarmRestored, Subject: self,
		Message: witness + " has read more of this region's log than its database holds; run: onecab region recover " + self,
	})
	// A recovery that ended just now has already cleared its alarms.
	if head, _ := r.db.Logs.Cursor(ctx, self); head.Incarnation > read.Incarnation {
		_ = r.db.Alarms.ClearAlarms(ctx, self, AlarmRestored)
	}
}
