package node

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/base/telemetry"
)

// scrapeTimeout lets a scrape say what is wrong while the database hangs.
const scrapeTimeout = time.Second

// addGauges adds the metrics that are read at each scrape, from the region's status.
// One that is not known is left out, never reported as 0.
func (n *node) addGauges() error {
	gauges := n.metrics.Gauges()
	var (
		canCommit      = gauges.Add("onecab_can_commit", "1 if this node can commit.", "")
		redisUp        = gauges.Add("onecab_redis_up", "1 if this node can use Redis.", "")
		clockOffset    = gauges.Add("onecab_clock_offset_seconds", "How far this node's or its database's clock is ahead of the region's.", "clock")
		reachable      = gauges.Add("onecab_peer_reachable", "1 if the peer was heard in the last 2 s.", "peer")
		lag            = gauges.Add("onecab_replication_lag_seconds", "Age of the peer's oldest write that may not be applied here.", "peer")
		peerOffset     = gauges.Add("onecab_peer_clock_offset_seconds", "How far the peer's clock is ahead of this region's.", "peer")
		expiry         = gauges.Add("onecab_credential_expiry_seconds", "Time left to the node's certificate and peer token.", "credential")
		alarms         = gauges.Add("onecab_alarms", "Alarms that need an operator; onecab status lists them.", "")
		duplicates     = gauges.Add("onecab_duplicate_active_trips", "Riders with two cabs, counted from the bookings that the region holds.", "")
		openConflicts  = gauges.Add("onecab_open_conflicts", "Verdicts that need an operator.", "")
		unsettledHolds = gauges.Add("onecab_unsettled_holds", "Bookings that await a hold, a capture, a void or a charge.", "")
	)
	return gauges.Register(func(ctx context.Context, set telemetry.SetGauge) {
		ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
		defer cancel()
		status := n.services.Status(ctx)
		self := status.GetNodes()[0]
		set(canCommit, "", telemetry.Bool(self.GetCommitProblem() == ""))
		set(redisUp, "", telemetry.Bool(self.GetRedisProblem() == ""))
		set(clockOffset, "node", self.GetClockOffsetSeconds())
		set(clockOffset, "database", self.GetDatabaseClockOffsetSeconds())
		for _, l := range status.GetLinks() {
			set(reachable, l.GetPeer(), telemetry.Bool(l.GetReachable()))
			if set(lag, l.GetPeer(), l.GetLagSeconds()); l.ClockOffsetSeconds != nil {
				set(peerOffset, l.GetPeer(), l.GetClockOffsetSeconds())
			}
		}
		for credential, left := range n.keys.SecondsLeft() {
			set(expiry, credential, left)
		}
		if raised := len(status.GetAlarms()); raised > 0 || !status.GetCountsUnknown() {
			set(alarms, "", float64(raised))
		}
		if !status.GetCountsUnknown() {
			set(duplicates, "", float64(status.GetDuplicateActiveTrips()))
			set(openConflicts, "", float64(status.GetOpenConflicts()))
			set(unsettledHolds, "", float64(status.GetUnsettledPayments()))
		}
	})
}
