// Package loops assembles a node's background work: pings, replication, reconciling,
// dispatch, deadlines and payments. It reaches the outside only through the interfaces
// in Config, so the server and the seeded simulation run the same code.
package loops

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/reconcile"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/dispatch"
	"github.com/onecab/onecab/internal/region/payment"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Config is all that the loops know of the world.
type Config struct {
	// NodeID names the holder of the lease.
	NodeID   string
	Topology *topology.Topology
	DB       storage.Database
	Fleet    dispatch.Fleet
	Dial     peer.Dialer
	Accounts []payment.Account
	// Hub carries the wake-ups, and names the scheduler.
	Hub     *wake.Hub
	Metrics Metrics
	// Report is what the node says of itself in its pings.
	Report       func() *onecabv1.Node
	LogRetention time.Duration
}

// Metrics is what the loops count.
type Metrics interface {
	replication.Metrics
	reconcile.Metrics
	payment.Metrics
}

// Loops is one node's background work. The API calls the exported parts.
type Loops struct {
	Mesh       *peer.Mesh
	Replicator *replication.Replicator
	Mover      *ownership.Mover

	config     Config
	scheduler  sched.Scheduler
	dispatcher *dispatch.Dispatcher
	deadlines  *dispatch.Deadlines
	leading    atomic.Bool
}

// New assembles the loops. Call it before the node's first commit.
func New(ctx context.Context, c Config) (*Loops, error) {
	downtime, err := c.DB.Lease.Downtime(ctx)
	if err != nil {
		return nil, err
	}
	l := &Loops{config: c, scheduler: c.Hub.Scheduler()}
	l.deadlines = dispatch.NewDeadlines(c.DB, c.Fleet, l.scheduler, downtime)
	l.Mesh = peer.NewMesh(peer.Config{Topology: c.Topology, DB: c.DB, Hub: c.Hub, Dial: c.Dial, Ready: l.deadlines.Applied, Report: c.Report})
	l.Replicator = replication.New(c.DB, l.Mesh, c.Hub, c.Metrics)
	l.Mover = &ownership.Mover{DB: c.DB, Mesh: l.Mesh, Replicator: l.Replicator, Scheduler: l.scheduler}
	l.dispatcher = dispatch.New(c.DB, c.Fleet, c.Hub, l.Replicator.Barrier)
	return l, nil
}

// AddCities gives the topology's new cities their first tenures. Call it before Run.
func (l *Loops) AddCities(ctx context.Context) error {
	if err := l.config.DB.Ledger.Commit(ctx, &ledger.AddCities{Tenures: l.config.Topology.FirstTenures()}); err != nil {
		return err
	}
	return l.config.DB.Ledger.RefreshTenures(ctx) // in case another node stored them first
}

// Run works until ctx ends. It calls ready once the node may take calls: the deadlines
// that passed while the region was down are applied, and each peer has been tried.
func (l *Loops) Run(ctx context.Context, ready func()) {
	tasks := sched.NewGroup(l.scheduler)
	defer tasks.Wait()
	tasks.Go(func() { l.dispatcher.Run(ctx) })
	tasks.Go(func() { l.deadlines.Run(ctx, l.Leading) })
	tasks.Go(func() { l.Mesh.Run(ctx) })
	for !l.deadlines.Applied() && ctx.Err() == nil {
		_ = sched.Sleep(ctx, l.scheduler, 10*time.Millisecond)
	}
	l.Mesh.AwaitFirstPings(ctx)
	ready()
	l.campaign(ctx)
}

// Leading reports whether this node does the work that one node of the region does at a time.
func (l *Loops) Leading() bool { return l.leading.Load() }

// lead does that work until ctx ends.
func (l *Loops) lead(ctx context.Context) {
	l.leading.Store(true)
	defer l.leading.Store(false)
	c, tasks := l.config, sched.NewGroup(l.scheduler)
	reconciler := &reconcile.Reconciler{DB: c.DB, Replicator: l.Replicator, Hub: c.Hub, Metrics: c.Metrics}
	tasks.Go(func() { l.Replicator.Lead(ctx, c.LogRetention) })
	tasks.Go(func() { l.dispatcher.Lead(ctx) })
	tasks.Go(func() { reconciler.Lead(ctx) })
	for _, account := range c.Accounts {
		worker := &payment.Worker{Account: account, DB: c.DB, Hub: c.Hub, Metrics: c.Metrics}
		tasks.Go(func() { worker.Lead(ctx) })
	}
	tasks.Wait()
}
