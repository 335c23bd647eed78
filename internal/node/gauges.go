package node

import (
	"context"
	"errors"

	"github.com/onecab/onecab/internal/peer"
	"github.com/onecab/onecab/internal/telemetry"
)

// addGauges adds the metrics that are read at each scrape. One that cannot be
// read is left out, never reported as 0.
func (n *node) addGauges() error {
	byPeer := func(value func(peer.Status) float64) func(context.Context) map[string]float64 {
		return func(context.Context) map[string]float64 {
			values := map[string]float64{}
			for _, p := range n.Mesh.Peers {
				values[p.Name] = value(p.Status())
			}
			return values
		}
	}
	single := func(value int, err error) map[string]float64 {
		if err != nil {
			return nil
		}
		return map[string]float64{"": float64(value)}
	}
	return errors.Join(
		n.Metrics.Gauge("onecab_peer_reachable", "1 if the peer was heard in the last 2 s.", "peer",
			byPeer(func(s peer.Status) float64 { return telemetry.Bool(s.Reachable) })),
		n.Metrics.Gauge("onecab_replication_lag_seconds", "Age of the peer's oldest write that may not be applied here.", "peer",
			byPeer(func(s peer.Status) float64 { return s.Lag.Seconds() })),
		n.Metrics.Gauge("onecab_duplicate_active_trips", "Riders with two cabs, counted from the bookings that the region holds.", "",
			func(ctx context.Context) map[string]float64 {
				riders, err := n.Store.DuplicateTrips(ctx)
				return single(int(riders), err)
			}),
		n.Metrics.Gauge("onecab_open_conflicts", "Verdicts that need an operator.", "",
			func(ctx context.Context) map[string]float64 {
				open, err := n.Store.OpenConflicts(ctx)
				return single(int(open), err)
			}),
		n.Metrics.Gauge("onecab_unsettled_holds", "Bookings that await a hold, a capture, a void or a charge.", "",
			func(ctx context.Context) map[string]float64 {
				payments, _, err := n.Store.Backlog(ctx)
				return single(int(payments), err)
			}),
		n.Metrics.Gauge("onecab_alarms", "Alarms that need an operator; onecab status lists them.", "",
			func(ctx context.Context) map[string]float64 {
				alarms, err := n.Alarms(ctx)
				return single(len(alarms), err)
			}),
	)
}
