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

// Takeover is the result of a failover.
type Takeover struct {
	Before, After ledger.Tenure
	Risk          Risk
	// Fenced says that the former owner has stored After, and so writes the city no more.
	Fenced bool
}

// Failover makes the region a city's owner without the present owner's consent, and
// tells the peers that it can reach. known is the city's latest tenure that the caller
// has seen, or the zero Tenure. Without it, a region that has missed a move could take an
// epoch below that move's, and would lose the city again when the links return.
func (m *Mover) Failover(ctx context.Context, city string, known ledger.Tenure) (t Takeover, err error) {
	if known.Owner != "" && known.Owner != m.DB.Ledger.Region() {
		if err := m.Learn(ctx, known); err != nil {
			return t, err
		}
	}
	m.gather(ctx)
	t.Before = m.DB.Ledger.Tenures()[city]
	if t.Risk, err = m.Risk(ctx, t.Before); err != nil {
		return t, err
	}
	if _, err := m.Mesh.Number(); err != nil {
		return t, &RefusedError{err}
	}
	take := &ledger.TakeCity{City: city}
	if err := m.DB.Ledger.Commit(ctx, take); err != nil {
		return t, err
	}
	t.After = take.Result
	m.announce(ctx, "took a city by force", t.After)
	t.Fenced = m.Mesh.Peer(t.Before.Owner).Knows(t.After.City, t.After.Epoch)
	return t, nil
}

// Learn stores another region's tenure that an operator reports, if it is news. The
// operator cannot say how the city changed hands, so it counts as taken by force from
// the owner that this region knew.
func (m *Mover) Learn(ctx context.Context, t ledger.Tenure) error {
	if former := m.DB.Ledger.Tenures()[t.City].Owner; former != t.Owner {
		t.TakenFrom = former
	}
	return m.Mesh.Learn(ctx, t)
}

// gather learns and fetches all that the reachable peers know. A peer that fails or is
// slow is passed over: the point of a failover is to serve.
func (m *Mover) gather(ctx context.Context) {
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

// Risk is what a failover may cost.
type Risk struct {
	OwnerReachable          bool
	LastHeard, MissingSince time.Time
	storage.Census
}

// Risk weighs taking a city from its owner. It refuses a city that Failover would.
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
