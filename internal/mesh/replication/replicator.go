// Package replication moves logs between regions: the stream from each peer, the
// fetch, and the barrier. It decides nothing about bookings; the ledger does.
package replication

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/storage"
)

// The kinds of alarm.
const (
	AlarmDiverged  = "PEER_LOG_DIVERGED" // a peer's log has lost history
	AlarmRestored  = "DATABASE_RESTORED" // the region's own log has lost history
	AlarmUnapplied = "UNAPPLIED_BOOKING" // the database refused a peer's version of a booking
)

const (
	retryPause = 100 * time.Millisecond
	trimEvery  = time.Minute
)

// Metrics counts what replication gives up on.
type Metrics interface {
	BarrierTimedOut(ctx context.Context, peer string)
}

// Replicator is one node's part in replication.
type Replicator struct {
	db        storage.Database
	mesh      *peer.Mesh
	hub       *wake.Hub
	scheduler sched.Scheduler
	metrics   Metrics

	fetching sync.Map // of the names of peers from which a loop is fetching everything
	diverged sync.Map // of the names of peers whose logs cannot be followed
}

// New returns a replicator.
func New(db storage.Database, mesh *peer.Mesh, hub *wake.Hub, metrics Metrics) *Replicator {
	return &Replicator{db: db, mesh: mesh, hub: hub, scheduler: hub.Scheduler(), metrics: metrics}
}

// Lead applies every peer's log, and trims the logs by age, until ctx ends.
func (r *Replicator) Lead(ctx context.Context, retention time.Duration) {
	tasks := sched.NewGroup(r.scheduler)
	defer tasks.Wait()
	tasks.Go(func() { r.mesh.Each(func(p *peer.Peer) { r.follow(ctx, p) }) })
	tasks.Go(func() { r.fillGaps(ctx) })
	for sched.Sleep(ctx, r.scheduler, min(trimEvery, retention)) == nil {
		if err := r.db.Logs.TrimLog(ctx, r.db.Ledger.Now().Add(-retention)); err != nil && ctx.Err() == nil {
			slog.Warn("could not trim the log", "error", err)
		}
	}
}

// The ledger's two errors about logs cross the wire as status codes.
var wireCodes = map[error]codes.Code{ledger.ErrBehind: codes.OutOfRange, ledger.ErrDiverged: codes.DataLoss}

func toWire(err error) error {
	for known, code := range wireCodes {
		if errors.Is(err, known) {
			return status.Error(code, err.Error())
		}
	}
	return err
}

func fromWire(err error) error {
	for known, code := range wireCodes {
		if status.Code(err) == code {
			return known
		}
	}
	return err
}
