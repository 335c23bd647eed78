// Package reconcile has the ledger judge and admit the bookings that were written
// under other tenures. The same loop serves handover, failover and heal.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/store"
)

// AlarmStuck is the kind of alarm for a booking whose verdict cannot be stored.
const AlarmStuck = "UNJUDGED_BOOKING"

const (
	// perRound bounds memory, and shares one round trip to the peers among many bookings.
	perRound = 8192
	// perCommit bounds how long the city's own bookings wait behind the reconciler.
	perCommit = 256
	lookAgain = time.Second
	pause     = 20 * time.Millisecond
)

// Reconciler settles the cities of one region.
type Reconciler struct {
	Store      *store.Store
	Replicator *replication.Replicator
	Hub        *wake.Hub
	Metrics    *telemetry.Metrics

	waiting ledger.Waits // as the last whole round left them
}

// Lead reconciles until ctx ends.
func (r *Reconciler) Lead(ctx context.Context) {
	work := r.Hub.Watch(wake.Unsettled, wake.Routes)
	defer work.Close()
	r.waiting = nil
	for wake.Sleep(ctx, pause) == nil {
		switch settled, err := r.round(ctx); {
		case errors.Is(err, ledger.ErrMidReplay):
		case err != nil && ctx.Err() == nil:
			slog.Warn("could not reconcile", "error", err)
			_ = wake.Sleep(ctx, lookAgain)
		case settled == 0:
			_ = work.Wait(ctx, lookAgain)
		}
	}
}

// round is one pass over the unsettled bookings.
type round struct {
	*Reconciler
	horizon      ledger.Horizon
	stillWaiting ledger.Waits
	settled      int
}

func (r *Reconciler) round(ctx context.Context) (settled int, err error) {
	// Find first, replay second: what is judged is then no newer than the heads.
	ids, err := r.Store.Unsettled(ctx, r.Store.Tenures().Writable(r.Store.Region(), r.Store.Now()), perRound)
	if err != nil {
		return 0, err
	}
	this := round{Reconciler: r, stillWaiting: ledger.Waits{}}
	if len(ids) > 0 {
		if this.horizon, err = r.Replicator.Replay(ctx); err != nil {
			return 0, err
		}
	}
	for chunk := range slices.Chunk(ids, perCommit) {
		if err = cmp.Or(err, this.judge(ctx, chunk)); errors.Is(err, ledger.ErrMidReplay) {
			return this.settled, err
		}
	}
	r.waiting = this.stillWaiting
	return this.settled, err
}

// judge halves a group that cannot be stored, so that one bad booking blocks no other.
func (r *round) judge(ctx context.Context, ids []booking.ID) error {
	c := &ledger.Judge{IDs: ids, Horizon: r.horizon, Waited: r.waiting}
	err := r.Store.Commit(ctx, c)
	switch half := len(ids) / 2; {
	case err == nil:
		r.settled += c.Settled
		maps.Copy(r.stillWaiting, c.Waiting)
		for _, v := range c.Verdicts {
			r.Metrics.Conflict(ctx, v.Rule)
		}
	case !errors.Is(err, ledger.ErrBadData):
	case half > 0:
		return cmp.Or(r.judge(ctx, ids[:half]), r.judge(ctx, ids[half:]))
	default:
		message := fmt.Sprintf("the row with the digest %x cannot be judged: %v", ids[0].Digest, err)
		return errors.Join(err, r.Store.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmStuck, Subject: ids[0].String(), Message: message}))
	}
	return err
}
