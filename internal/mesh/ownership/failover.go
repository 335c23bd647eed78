package ownership

import (
	"context"
	"log/slog"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/storage"
)

// Gather learns and fetches all that the reachable peers know, as a failover's
// first step. A peer that fails or is slow is passed over: the point is to serve.
func (m *Mover) Gather(ctx context.Context) {
	timeout := fetchTimeout
	if deadline, ok := ctx.Deadline(); ok { // the failover itself needs time too
		timeout = min(timeout, deadline.Sub(m.Scheduler.Now())*3/4)
	}
	ctx, cancel := m.Scheduler.WithTimeout(ctx, timeout)
	defer cancel()
	m.Mesh.Each(func(p *peer.Peer) {
		if p.Announce(ctx) != nil {
			return
		}
		if _, err := m.Replicator.Fetch(ctx, p, false); err != nil {
			slog.Warn("could not fetch before a failover", "peer", p.Name, "error", err)
		}
	})
}

// Take makes the region a city's owner, whether or not the present one knows.
func (m *Mover) Take(ctx context.Context, city string) (ledger.Tenure, error) {
	if _, err := m.Mesh.Number(); err != nil {
		return ledger.Tenure{}, &RefusedError{err}
	}
	if err := m.requireCityHere(m.DB.Ledger.Tenures()[city]); err != nil {
		return ledger.Tenure{}, err
	}
	take := &ledger.Take{City: city}
	if err := m.DB.Ledger.Commit(ctx, take); err != nil {
		return ledger.Tenure{}, err
	}
	m.announce(ctx, "took a city by force", take.Result)
	return take.Result, nil
}

// Risk is what a failover may cost.
type Risk struct {
	OwnerReachable          bool
	LastHeard, MissingSince time.Time
	storage.Census
}

// Risk weighs taking a city from its owner. It refuses a city that Take would.
func (m *Mover) Risk(ctx context.Context, t ledger.Tenure) (risk Risk, err error) {
	if err := m.requireCityHere(t); err != nil {
		return risk, err
	}
	if risk.MissingSince, err = m.DB.Logs.LastWritten(ctx, t.Owner); err != nil {
		return risk, err
	}
	if owner := m.Mesh.Peer(t.Owner); owner != nil {
		s := owner.Status()
		risk.OwnerReachable, risk.LastHeard = s.Reachable, s.LastHeard
		risk.MissingSince = booking.Latest(risk.MissingSince, s.CaughtUp)
	}
	risk.Census, err = m.DB.Queues.Census(ctx, t.City)
	return risk, err
}
