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

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/store"
)

// The kinds of alarm.
const (
	AlarmDiverged  = "PEER_LOG_DIVERGED" // a peer's log has lost history
	AlarmRestored  = "DATABASE_RESTORED" // the region's own has
	AlarmUnapplied = "UNAPPLIED_BOOKING" // the database refused a peer's version of a booking
)

const (
	retryPause = 100 * time.Millisecond
	trimEvery  = time.Minute
)

// Replicator is one node's part in replication.
type Replicator struct {
	store   *store.Store
	mesh    *peer.Mesh
	hub     *wake.Hub
	metrics *telemetry.Metrics

	diverged sync.Map // of the names of peers whose logs cannot be followed
}

// New returns a replicator.
func New(s *store.Store, mesh *peer.Mesh, hub *wake.Hub, metrics *telemetry.Metrics) *Replicator {
	return &Replicator{store: s, mesh: mesh, hub: hub, metrics: metrics}
}

// Lead applies every peer's log, and trims the logs by age, until ctx ends.
func (r *Replicator) Lead(ctx context.Context, retention time.Duration) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { r.mesh.Each(func(p *peer.Peer) { r.follow(ctx, p) }) })
	wg.Go(func() { r.tendSplits(ctx) })
	for wake.Sleep(ctx, min(trimEvery, retention)) == nil {
		if err := r.store.TrimLog(ctx, r.store.Now().Add(-retention)); err != nil && ctx.Err() == nil {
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
