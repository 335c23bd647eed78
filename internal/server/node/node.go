// Package node puts one node together: its servers, and the work behind them.
package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/api"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/server/loops"
	"github.com/onecab/onecab/internal/trust/keyring"
)

// node holds the parts of a node while they are put together and run.
type node struct {
	// From the settings.
	config     config.Node
	topology   *topology.Topology
	keys       *keyring.Keyring
	accounts   []payment.Account
	takesCards func(city string) bool

	// The region.
	hub     *wake.Hub
	redis   redis.UniversalClient
	store   *store.Store
	fleet   *fleet.Fleet
	health  *health.Monitor
	metrics *telemetry.Metrics

	// The other regions, and the background work.
	cuts  *link.Cuts
	loops *loops.Loops

	// The API.
	gateway  *gateway.Gateway
	services *api.Services
}

// Run serves until ctx ends, then lets the calls in flight finish. It calls ready
// once the node takes calls.
func Run(ctx context.Context, c config.Node, ready func()) error {
	n, err := load(c)
	if err != nil {
		return err
	}
	sockets, err := listen(ctx, c.Listen)
	if err != nil {
		return err
	}
	defer sockets.close()
	if err := n.connectRedis(ctx); err != nil {
		return err
	}
	defer func() { _ = n.redis.Close() }()
	region := &ledger.Region{
		Name: c.Region, Number: n.topology.Region(c.Region).Number, Random: rand.Int64,
		Limits: c.Limits, CityLimits: map[string]booking.Limits{},
		ClockAhead: func(number int32) time.Duration { return n.loops.Mesh.ClockAhead(number) },
	}
	for _, city := range n.topology.Cities {
		region.CityLimits[city.ID] = city.Limits.Or(c.Limits)
	}
	if n.store, err = store.Open(ctx, c.PostgresURL, region, n.hub); err != nil {
		return err
	}
	defer n.store.Close()
	if err := n.assemble(ctx); err != nil {
		return err
	}

	// Calls that are finishing need the core, so it stops after them.
	core, stopCore := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopCore()
	workers.Go(func() { n.store.Run(core) })
	workers.Go(func() { n.health.Run(core) })
	if err := n.loops.AddCities(ctx); err != nil {
		return err
	}
	workers.Go(func() { n.keys.Run(core) })
	workers.Go(func() { n.fleet.Run(core) })
	workers.Go(func() { api.ShareMoves(core, n.fleet.Moves(), n.loops.Mesh) })
	workers.Go(func() { n.hub.Bridge(core, n.redis, "onecab:"+c.Region+":wake") })
	workers.Go(func() { n.cuts.Run(core, n.hub) })
	warm := sched.Real.NewSignal()
	workers.Go(func() { n.loops.Run(core, warm.Notify) })
	return n.serve(ctx, sockets, func() { _ = warm.Wait(ctx, sched.Forever) }, ready)
}

func (n *node) assemble(ctx context.Context) (err error) {
	c := n.config
	n.keys.Now = n.store.Now
	if n.metrics, err = telemetry.New(); err != nil {
		return err
	}
	silence := max(c.Limits.PickupSilence, c.Limits.TripSilence)
	c.Dispatch.CityRadius = map[string]float64{}
	for _, city := range n.topology.Cities {
		c.Dispatch.CityRadius[city.ID] = city.SearchRadiusMeters
		silence = max(silence, city.Limits.PickupSilence, city.Limits.TripSilence)
	}
	n.fleet = fleet.New(n.redis, c.Region, c.Dispatch, silence, n.hub, n.store.Now)
	n.cuts = link.New(n.store.Links.Cuts)
	host, _ := os.Hostname()
	n.health = &health.Monitor{
		ID:      host + "/" + c.Listen.GRPC, // so a node that restarts has its lease back at once
		Started: n.store.Now(), Store: n.store, Redis: n.redis, CheckRedis: n.fleet.Check,
	}
	n.loops, err = loops.New(ctx, loops.Config{
		NodeID: n.health.ID, Topology: n.topology, DB: n.store.Database(), Fleet: n.fleet, Dial: peer.OverGRPC(n.keys, n.cuts),
		Accounts: n.accounts, Hub: n.hub, Metrics: n.metrics, Report: n.health.Report, LogRetention: c.LogRetention,
	})
	if err != nil {
		return err
	}
	n.health.Topology, n.health.Leading, n.health.PeerFormats = n.loops.Mesh.TopologyDigest(), n.loops.Leading, n.loops.Mesh.Formats
	n.health.Start(ctx)
	n.gateway = gateway.New(n.store, n.topology, n.loops.Mesh, n.health, n.hub)
	n.services = api.New(api.Parts{
		Topology: n.topology, Gateway: n.gateway, Store: n.store, Fleet: n.fleet, Hub: n.hub,
		Mesh: n.loops.Mesh, Replicator: n.loops.Replicator, Mover: n.loops.Mover, Cuts: n.cuts, Metrics: n.metrics, Health: n.health,
		TakesCards: n.takesCards, HoldMarginPercent: c.Payments.HoldMarginPercent, LogRetention: c.LogRetention,
	})
	return errors.Join(n.cuts.Refresh(ctx), n.addGauges())
}
