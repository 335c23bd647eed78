// Package reconcile has the ledger judge and admit the bookings that were written
// under other tenures. The same loop serves handover, failover and heal.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/replication"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/internal/telemetry"
	"github.com/onecab/onecab/internal/wake"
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
}

// Lead reconciles until ctx ends.
func (r *Reconciler) Lead(ctx context.Context) {
	work := r.Hub.Watch(wake.Unsettled, wake.Routes)
	defer work.Close()
	for wake.Sleep(ctx, pause) == nil {
		found, err := r.round(ctx)
		if err != nil && !errors.Is(err, ledger.ErrMidReplay) && ctx.Err() == nil {
			slog.Warn("could not reconcile", "error", err)
			_ = wake.Sleep(ctx, lookAgain)
		} else if !found {
			_ = work.Wait(ctx, lookAgain)
		}
	}
}

func (r *Reconciler) round(ctx context.Context) (found bool, err error) {
	// Find first, replay second: what is judged is then no newer than the heads.
	ids, err := r.Store.Unsettled(ctx, r.Store.Tenures().Writable(r.Store.Region(), r.Store.Now()), perRound)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	horizon, err := r.Replicator.Replay(ctx)
	if err != nil {
		return true, err
	}
	for chunk := range slices.Chunk(ids, perCommit) {
		if err = cmp.Or(err, r.judge(ctx, chunk, horizon)); errors.Is(err, ledger.ErrMidReplay) {
			break
		}
	}
	return true, err
}

// judge halves a group that cannot be stored, so that one bad booking blocks no other.
func (r *Reconciler) judge(ctx context.Context, ids []booking.ID, horizon ledger.Horizon) error {
	c := &ledger.Judge{IDs: ids, Horizon: horizon}
	err := r.Store.Do(ctx, c)
	switch half := len(ids) / 2; {
	case err == nil:
		for _, v := range c.Verdicts {
			r.Metrics.Conflict(ctx, v.Rule)
		}
	case !store.BlamesData(err):
	case half > 0:
		return cmp.Or(r.judge(ctx, ids[:half], horizon), r.judge(ctx, ids[half:], horizon))
	default:
		message := fmt.Sprintf("the row with the digest %x cannot be judged: %v", ids[0].Digest, err)
		return errors.Join(err, r.Store.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmStuck, Subject: ids[0].String(), Message: message}))
	}
	return err
}
