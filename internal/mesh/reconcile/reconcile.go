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

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/pkg/api/onecabv1"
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

// Metrics counts verdicts.
type Metrics interface {
	Conflict(context.Context, onecabv1.ConflictRule)
}

// Reconciler settles the cities of one region.
type Reconciler struct {
	DB         storage.Database
	Replicator *replication.Replicator
	Hub        *wake.Hub
	Metrics    Metrics

	waiting ledger.Waits // as the last whole round left them
}

// Lead reconciles until ctx ends.
func (r *Reconciler) Lead(ctx context.Context) {
	work := r.Hub.Watch(wake.Unsettled, wake.Routes)
	defer work.Close()
	r.waiting = nil
	for sched.Sleep(ctx, r.Hub.Scheduler(), pause) == nil {
		switch settled, err := r.round(ctx); {
		case errors.Is(err, ledger.ErrMidReplay):
		case err != nil && ctx.Err() == nil:
			slog.Warn("could not reconcile", "error", err)
			_ = sched.Sleep(ctx, r.Hub.Scheduler(), lookAgain)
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
	// The bookings are found before the peers are asked for their heads, so that none is newer
	// than the logs that it is judged against.
	ids, err := r.DB.Queues.Unsettled(ctx, r.DB.Ledger.Tenures().Writable(r.DB.Ledger.Region(), r.DB.Ledger.Now()), perRound)
	if err != nil {
		return 0, err
	}
	this := round{Reconciler: r, stillWaiting: ledger.Waits{}}
	if len(ids) > 0 {
		if this.horizon, err = r.Replicator.ReachHorizon(ctx); err != nil {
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

// judge raises an alarm for a booking whose verdict cannot be stored, and judges the rest.
func (r *round) judge(ctx context.Context, ids []booking.ID) error {
	errs := batch.Bisect(len(ids), ledger.ErrBadData, func(from, to int) error {
		c := &ledger.Judge{IDs: ids[from:to], Horizon: r.horizon, Waited: r.waiting}
		if err := r.DB.Ledger.Commit(ctx, c); err != nil {
			return err
		}
		r.settled += c.Settled
		maps.Copy(r.stillWaiting, c.Waiting)
		for _, v := range c.Verdicts {
			r.Metrics.Conflict(ctx, v.Rule)
		}
		return nil
	})
	for i, err := range errs {
		if errors.Is(err, ledger.ErrBadData) {
			message := fmt.Sprintf("the row with the digest %x cannot be judged: %v", ids[i].Digest, err)
			errs[i] = errors.Join(err, r.DB.Alarms.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmStuck, Subject: ids[i].String(), Message: message}))
		}
	}
	return cmp.Or(errs...)
}
