// Package ownership moves cities between regions, by handover or by failover, and
// repairs a region whose database was restored.
package ownership

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/reconcile"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// fetchPatience bounds the fetch before a move. A target that is further behind than
// that goes on catching up through the log.
const fetchPatience = time.Minute

// RefusedError means that an operation was not carried out, and says why.
type RefusedError struct{ error }

func refuse(format string, args ...any) error { return &RefusedError{fmt.Errorf(format, args...)} }

// Mover changes who owns what, on behalf of one region.
type Mover struct {
	Store      *store.Store
	Mesh       *peer.Mesh
	Replicator *replication.Replicator
}

// HandOver gives one of the region's cities to a peer. The city's writes are
// frozen while the peer fetches, so nothing is lost and nothing forks. Whatever
// fails, or dies, the freeze lapses and exactly one region serves.
func (m *Mover) HandOver(ctx context.Context, city string, to *peer.Peer) (ledger.Tenure, error) {
	if err := requireCityAt(ctx, to, city); err != nil {
		return ledger.Tenure{}, err
	}
	// A first fetch, with the city still open, leaves little for the frozen one.
	if _, err := prepare(ctx, to, fetchPatience); err != nil {
		return ledger.Tenure{}, err
	}
	// From here on the caller's going away must not leave the city waiting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*ledger.MaxFreeze)
	defer cancel()
	freeze := &ledger.Freeze{City: city}
	if err := m.Store.Commit(ctx, freeze); err != nil {
		return ledger.Tenure{}, err
	}
	number, err := prepare(ctx, to, freeze.Frozen.FrozenUntil.Sub(m.Store.Now()))
	if err != nil {
		return ledger.Tenure{}, errors.Join(err, m.Store.Commit(ctx, &ledger.Thaw{Frozen: freeze.Frozen}))
	}
	cede := &ledger.Cede{Frozen: freeze.Frozen, To: to.Name, ToNumber: number}
	if err := m.Store.Commit(ctx, cede); errors.Is(err, ledger.ErrFreezeLapsed) {
		return ledger.Tenure{}, &RefusedError{err}
	} else if err != nil {
		return ledger.Tenure{}, err
	}
	m.announce(ctx, "handed a city over", cede.Result)
	return cede.Result, nil
}

func prepare(ctx context.Context, to *peer.Peer, patience time.Duration) (number int32, err error) {
	client, reachable := to.Client()
	if !reachable {
		return 0, unreachable(to)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	res, err := client.PrepareHandover(ctx, &peerv1.PrepareHandoverRequest{})
	if err != nil {
		return 0, notReady(to, err)
	}
	return res.GetRegionNumber(), nil
}

// gapAlarms mean that the region lacks writes that lie behind its cursors, which
// no ordinary fetch brings.
var gapAlarms = []string{replication.AlarmRestored, replication.AlarmUnapplied, ledger.AlarmUnreadable}

// Prepare is the target's part of a handover: it fetches all that the owner holds.
func (m *Mover) Prepare(ctx context.Context, owner *peer.Peer) (number int32, err error) {
	if number, err = m.Mesh.Number(); err != nil {
		return 0, err
	}
	if _, err = m.Replicator.Fetch(ctx, owner, false); err != nil {
		return 0, err
	}
	gaps, err := m.Store.RaisedKinds(ctx, gapAlarms...)
	if len(gaps) > 0 {
		return 0, fmt.Errorf("it lacks bookings (%s), so first run onecab region recover %s", strings.Join(gaps, ", "), m.Store.Region())
	}
	return number, err
}

// announce tells the peers of new tenures sooner than the next ping would.
func (m *Mover) announce(ctx context.Context, what string, tenures ...ledger.Tenure) {
	for _, t := range tenures {
		slog.Info(what, "city", t.City, "owner", t.Owner, "epoch", t.Epoch)
	}
	m.Mesh.Each(func(p *peer.Peer) { _ = p.Announce(ctx) })
}

// Gather learns and fetches all that the reachable peers know, as a failover's
// first step. A peer that fails or is slow is passed over: the point is to serve.
func (m *Mover) Gather(ctx context.Context) {
	patience := fetchPatience
	if deadline, ok := ctx.Deadline(); ok { // the failover itself needs time too
		patience = min(patience, time.Until(deadline)*3/4)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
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
	if err := m.requireCityHere(m.Store.Tenures()[city]); err != nil {
		return ledger.Tenure{}, err
	}
	take := &ledger.Take{City: city}
	if err := m.Store.Commit(ctx, take); err != nil {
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
	if risk.MissingSince, err = m.Store.LastWritten(ctx, t.Owner); err != nil {
		return risk, err
	}
	if owner := m.Mesh.Peer(t.Owner); owner != nil {
		s := owner.Status()
		risk.OwnerReachable, risk.LastHeard = s.Reachable, s.LastHeard
		risk.MissingSince = booking.Latest(risk.MissingSince, s.CaughtUp)
	}
	risk.Census, err = m.Store.Census(ctx, t.City)
	return risk, err
}

// Recover repairs the region after its database was restored from a backup. It
// returns how many versions it got back, and the peers that it went without.
func (m *Mover) Recover(ctx context.Context, skipUnreachable bool) (recovered int, skipped []string, err error) {
	var (
		witnesses []*peer.Peer
		seen      int32
	)
	for _, p := range m.Mesh.Peers {
		if p.Announce(ctx) != nil {
			skipped = append(skipped, p.Name)
			continue
		}
		report := p.Status().Report
		if err := m.Mesh.Learn(ctx, ledger.TenuresFromWire(report.GetTenures())...); err != nil {
			return 0, nil, err
		}
		witnesses = append(witnesses, p)
		seen = max(seen, ledger.CursorsFromWire(report.GetCursors())[m.Store.Region()].Incarnation)
	}
	if len(skipped) > 0 && !skipUnreachable {
		return 0, nil, refuse("cannot reach %s, which may hold writes that no other region does; wait, or use --skip-unreachable", strings.Join(skipped, " and "))
	}
	if _, err := m.Mesh.Number(); err != nil {
		return 0, nil, &RefusedError{err}
	}
	if err := m.Store.Commit(ctx, &ledger.RenewEpochs{}); err != nil {
		return 0, nil, err
	}
	// Those that still apply are raised again, by the fetch or by the reconciler.
	if err := m.Store.ClearAlarms(ctx, "", ledger.AlarmUnreadable, replication.AlarmUnapplied, reconcile.AlarmStuck, storage.AlarmDamaged); err != nil {
		return 0, nil, err
	}
	for _, p := range witnesses {
		fresh, err := m.Replicator.Fetch(ctx, p, true)
		if err != nil {
			return 0, nil, refuse("the fetch from %s broke off; run the recovery again: %w", p.Name, err)
		}
		recovered += fresh
	}
	// Last, so that what the peers now fetch from us includes the lost tail.
	if err := m.Store.Commit(ctx, &ledger.RenewLog{Seen: seen}); err != nil {
		return 0, nil, err
	}
	m.announce(ctx, "recovered")
	return recovered, skipped, m.Store.ClearAlarms(ctx, "", replication.AlarmRestored)
}
