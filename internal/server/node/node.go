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
	"github.com/onecab/onecab/internal/trust/keyring"
)

type node struct {
	api.Node
	config     config.Node
	keys       *keyring.Keyring
	redis      redis.UniversalClient
	dispatcher *dispatch.Dispatcher
	deadlines  *dispatch.Deadlines
	accounts   []payment.Account
	leading    atomic.Bool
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
		Name: c.Region, Number: n.Topology.Region(c.Region).Number, Random: rand.Int64,
		Limits: c.Limits, CityLimits: map[string]booking.Limits{},
		ClockAhead: func(number int32) time.Duration { return n.Mesh.ClockAhead(number) },
	}
	for _, city := range n.Topology.Cities {
		region.CityLimits[city.ID] = city.Limits.Or(c.Limits)
	}
	if n.Store, err = store.Open(ctx, c.PostgresURL, region, n.Hub); err != nil {
		return err
	}
	defer n.Store.Close()
	if err := n.assemble(ctx); err != nil {
		return err
	}

	// Calls that are finishing need the core, so it stops after them.
	core, stopCore := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopCore()
	workers.Go(func() { n.Store.Run(core) })
	workers.Go(func() { n.Health.Run(core) })
	if err := n.Store.Commit(ctx, &ledger.Found{Tenures: n.Topology.FirstTenures()}); err != nil {
		return err
	}
	if err := n.Store.RefreshTenures(ctx); err != nil {
		return err
	}
	workers.Go(func() { n.keys.Run(core) })
	workers.Go(func() { n.Fleet.Run(core) })
	workers.Go(func() { n.ShareMoves(core) })
	workers.Go(func() { n.Hub.Bridge(core, n.redis, "onecab:"+c.Region+":wake") })
	workers.Go(func() { n.Cuts.Run(core, n.Hub) })
	workers.Go(func() { n.dispatcher.Run(core) })
	workers.Go(func() { n.deadlines.Run(core, n.leading.Load) })
	workers.Go(func() { n.Mesh.Run(core) })
	return n.serve(ctx, sockets, func() {
		for !n.deadlines.Applied() && ctx.Err() == nil {
			_ = wake.Sleep(ctx, 10*time.Millisecond)
		}
		n.Mesh.AwaitFirstPings()
		workers.Go(func() { n.campaign(core) })
	}, ready)
}

func (n *node) assemble(ctx context.Context) (err error) {
	c := n.config
	n.keys.Now = n.Store.Now
	n.HoldMarginPercent, n.LogRetention = c.Payments.HoldMarginPercent, c.LogRetention
	if n.Metrics, err = telemetry.New(); err != nil {
		return err
	}
	downtime, err := n.Store.Downtime(ctx)
	if err != nil {
		return err
	}
	silence := max(c.Limits.PickupSilence, c.Limits.TripSilence)
	c.Dispatch.CityRadius = map[string]float64{}
	for _, city := range n.Topology.Cities {
		c.Dispatch.CityRadius[city.ID] = city.SearchRadiusMeters
		silence = max(silence, city.Limits.PickupSilence, city.Limits.TripSilence)
	}
	n.Fleet = fleet.New(n.redis, c.Region, c.Dispatch, silence, n.Hub, n.Store.Now)
	n.deadlines = dispatch.NewDeadlines(n.Store, n.Fleet, n.Store.Now, downtime)
	n.Cuts = link.New(n.Store.LinkCuts)
	host, _ := os.Hostname()
	n.Health = &health.Monitor{
		ID:      host + "/" + c.Listen.GRPC, // so a node that restarts has its lease back at once
		Started: n.Store.Now(), Store: n.Store, Redis: n.redis, CheckRedis: n.Fleet.Check, Leading: n.leading.Load,
	}
	n.Mesh = peer.NewMesh(n.Topology, n.Store, n.Cuts, n.Hub, n.keys, n.deadlines.Applied, n.Health.Report)
	n.Health.Topology = n.Mesh.TopologyDigest()
	n.Health.Start(ctx)
	n.Replicator = replication.New(n.Store, n.Mesh, n.Hub, n.Metrics)
	n.Mover = &ownership.Mover{Store: n.Store, Mesh: n.Mesh, Replicator: n.Replicator}
	n.dispatcher = dispatch.New(n.Store, n.Fleet, n.Hub, n.Replicator.Barrier, n.Store.Now)
	return errors.Join(n.Cuts.Refresh(ctx), n.addGauges())
}

// lead does the work that one node of the region does at a time, until ctx ends.
func (n *node) lead(ctx context.Context) {
	n.leading.Store(true)
	defer n.leading.Store(false)
	reconciler := &reconcile.Reconciler{Store: n.Store, Replicator: n.Replicator, Hub: n.Hub, Metrics: n.Metrics}
	var wg sync.WaitGroup
	wg.Go(func() { n.Replicator.Lead(ctx, n.config.LogRetention) })
	wg.Go(func() { n.dispatcher.Lead(ctx) })
	wg.Go(func() { reconciler.Lead(ctx) })
	for _, account := range n.accounts {
		wg.Go(func() { (&payment.Worker{Account: account, Store: n.Store, Hub: n.Hub, Metrics: n.Metrics}).Lead(ctx) })
	}
	wg.Wait()
}
