// Package node puts one node together: its servers, and the work behind them.
package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/reconcile"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/dispatch"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/api"
	"github.com/onecab/onecab/internal/server/gateway"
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
	cuts       *link.Cuts
	mesh       *peer.Mesh
	replicator *replication.Replicator
	mover      *ownership.Mover
	dispatcher *dispatch.Dispatcher
	deadlines  *dispatch.Deadlines
	leading    atomic.Bool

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
		ClockAhead: func(number int32) time.Duration { return n.mesh.ClockAhead(number) },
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
	if err := n.store.Commit(ctx, &ledger.Found{Tenures: n.topology.FirstTenures()}); err != nil {
		return err
	}
	if err := n.store.RefreshTenures(ctx); err != nil {
		return err
	}
	workers.Go(func() { n.keys.Run(core) })
	workers.Go(func() { n.fleet.Run(core) })
	workers.Go(func() { api.ShareMoves(core, n.fleet.Moves(), n.mesh) })
	workers.Go(func() { n.hub.Bridge(core, n.redis, "onecab:"+c.Region+":wake") })
	workers.Go(func() { n.cuts.Run(core, n.hub) })
	workers.Go(func() { n.dispatcher.Run(core) })
	workers.Go(func() { n.deadlines.Run(core, n.leading.Load) })
	workers.Go(func() { n.mesh.Run(core) })
	return n.serve(ctx, sockets, func() {
		for !n.deadlines.Applied() && ctx.Err() == nil {
			_ = wake.Sleep(ctx, 10*time.Millisecond)
		}
		n.mesh.AwaitFirstPings()
		workers.Go(func() { n.campaign(core) })
	}, ready)
}

func (n *node) assemble(ctx context.Context) (err error) {
	c := n.config
	n.keys.Now = n.store.Now
	if n.metrics, err = telemetry.New(); err != nil {
		return err
	}
	downtime, err := n.store.Downtime(ctx)
	if err != nil {
		return err
	}
	silence := max(c.Limits.PickupSilence, c.Limits.TripSilence)
	c.Dispatch.CityRadius = map[string]float64{}
	for _, city := range n.topology.Cities {
		c.Dispatch.CityRadius[city.ID] = city.SearchRadiusMeters
		silence = max(silence, city.Limits.PickupSilence, city.Limits.TripSilence)
	}
	n.fleet = fleet.New(n.redis, c.Region, c.Dispatch, silence, n.hub, n.store.Now)
	n.deadlines = dispatch.NewDeadlines(n.store, n.fleet, n.store.Now, downtime)
	n.cuts = link.New(n.store.LinkCuts)
	host, _ := os.Hostname()
	n.health = &health.Monitor{
		ID:      host + "/" + c.Listen.GRPC, // so a node that restarts has its lease back at once
		Started: n.store.Now(), Store: n.store, Redis: n.redis, CheckRedis: n.fleet.Check, Leading: n.leading.Load,
	}
	n.mesh = peer.NewMesh(n.topology, n.store, n.cuts, n.hub, n.keys, n.deadlines.Applied, n.health.Report)
	n.health.Topology = n.mesh.TopologyDigest()
	n.health.Start(ctx)
	n.replicator = replication.New(n.store, n.mesh, n.hub, n.metrics)
	n.mover = &ownership.Mover{Store: n.store, Mesh: n.mesh, Replicator: n.replicator}
	n.dispatcher = dispatch.New(n.store, n.fleet, n.hub, n.replicator.Barrier, n.store.Now)
	n.gateway = gateway.New(n.store, n.topology, n.mesh, n.hub)
	n.services = api.New(api.Parts{
		Topology: n.topology, Gateway: n.gateway, Store: n.store, Fleet: n.fleet, Hub: n.hub,
		Mesh: n.mesh, Replicator: n.replicator, Mover: n.mover, Cuts: n.cuts, Metrics: n.metrics, Health: n.health,
		TakesCards: n.takesCards, HoldMarginPercent: c.Payments.HoldMarginPercent, LogRetention: c.LogRetention,
	})
	return errors.Join(n.cuts.Refresh(ctx), n.addGauges())
}

// lead does the work that one node of the region does at a time, until ctx ends.
func (n *node) lead(ctx context.Context) {
	n.leading.Store(true)
	defer n.leading.Store(false)
	reconciler := &reconcile.Reconciler{Store: n.store, Replicator: n.replicator, Hub: n.hub, Metrics: n.metrics}
	var wg sync.WaitGroup
	wg.Go(func() { n.replicator.Lead(ctx, n.config.LogRetention) })
	wg.Go(func() { n.dispatcher.Lead(ctx) })
	wg.Go(func() { reconciler.Lead(ctx) })
	for _, account := range n.accounts {
		wg.Go(func() { (&payment.Worker{Account: account, Store: n.store, Hub: n.hub, Metrics: n.metrics}).Lead(ctx) })
	}
	wg.Wait()
}
