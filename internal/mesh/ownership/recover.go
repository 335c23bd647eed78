package ownership

import (
	"context"
	"strings"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/reconcile"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/storage"
)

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
		seen = max(seen, ledger.CursorsFromWire(report.GetCursors())[m.DB.Ledger.Region()].Incarnation)
	}
	if len(skipped) > 0 && !skipUnreachable {
		return 0, nil, refuse("cannot reach %s, which may hold writes that no other region does; wait, or use --skip-unreachable", strings.Join(skipped, " and "))
	}
	if _, err := m.Mesh.Number(); err != nil {
		return 0, nil, &RefusedError{err}
	}
	if err := m.DB.Ledger.Commit(ctx, &ledger.RenewEpochs{}); err != nil {
		return 0, nil, err
	}
	// Alarms that still apply are raised again, by the fetch or by the reconciler.
	if err := m.DB.Alarms.ClearAlarms(ctx, "", ledger.AlarmUnreadable, replication.AlarmUnapplied, reconcile.AlarmStuck, storage.AlarmDamaged); err != nil {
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
	if err := m.DB.Ledger.Commit(ctx, &ledger.RenewLog{Seen: seen}); err != nil {
		return 0, nil, err
	}
	m.announce(ctx, "recovered")
	return recovered, skipped, m.DB.Alarms.ClearAlarms(ctx, "", replication.AlarmRestored)
}
