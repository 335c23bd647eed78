// Package dispatch finds drivers for waiting bookings and applies the deadlines
// of rides. One node of a region does this at a time, but nothing goes wrong if
// two do: every step is decided again by the ledger.
package dispatch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/storage"
)

const (
	// lookAgain covers for lost wake-ups, and for drivers who move into reach.
	lookAgain  = 500 * time.Millisecond
	pruneEvery = 30 * time.Second
	// maxReleases bounds the queue of drivers to free. A driver who is dropped from it gets no
	// offer until their next heartbeat.
	maxReleases = 65536
)

// Barrier passes a barrier with every reachable peer, and returns how far the
// region's own log has thereby been cleared for offers.
type Barrier func(context.Context) (position int64, err error)

// Fleet is what dispatch needs of fleet.Fleet, which describes the methods.
type Fleet interface {
	Pools(ctx context.Context, city string) ([]fleet.Pool, error)
	BeginRound(context.Context, fleet.Pool) (free int, err error)
	Size(context.Context, fleet.Pool) (free int, err error)
	Claim(context.Context, fleet.Pool, booking.Epoch, []fleet.Search) ([]fleet.Find, error)
	TakeOver(ctx context.Context, city string, bookings map[string]string) error
	Release(context.Context, []fleet.Release) error
	ClaimLife() time.Duration
	Sightings(ctx context.Context, city string, drivers ...string) ([]fleet.Sighting, error)
	CompleteSince(ctx context.Context, cities []string, ifLost time.Time) map[string]time.Time
	Prune(ctx context.Context, cities ...string) error
}

// Dispatcher matches bookings and drivers.
type Dispatcher struct {
	db        storage.Database
	fleet     Fleet
	hub       *wake.Hub
	scheduler sched.Scheduler
	barrier   Barrier

	cleared     atomic.Int64
	needBarrier sched.Signal

	mu       sync.Mutex
	releases []fleet.Release
	released sched.Signal
}

// New returns a dispatcher. Call it before the first commit.
func New(db storage.Database, f Fleet, hub *wake.Hub, barrier Barrier) *Dispatcher {
	s := hub.Scheduler()
	d := &Dispatcher{db: db, fleet: f, hub: hub, scheduler: s, barrier: barrier, needBarrier: s.NewSignal(), released: s.NewSignal()}
	db.Ledger.Observe(d.noteReleases)
	return d
}

// noteReleases queues the drivers whom a commit let go, for whatever reason.
func (d *Dispatcher) noteReleases(changes *ledger.Changes) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, u := range changes.Updates {
		before := u.Before.Booking
		if before == nil || before.Engaged() == "" || before.Engaged() == u.After.Booking.Engaged() {
			continue
		}
		// A city that has just moved away still has claims in this region's Redis, and may
		// move back before they expire. After that there is nothing to free.
		if t := d.db.Ledger.Tenures()[before.ID.City]; t.Owner != d.db.Ledger.Region() && d.db.Ledger.Now().Sub(t.Since) > d.fleet.ClaimLife() {
			continue
		}
		pool := fleet.Pool{City: before.ID.City, VehicleType: before.Request.GetVehicleType()}
		if len(d.releases) < maxReleases {
			d.releases = append(d.releases, fleet.Release{Pool: pool, Driver: before.Engaged(), Booking: before.ID.String(), Free: true})
			d.released.Notify()
		}
	}
}

// Run frees the drivers whom this node's commits let go, until ctx ends. Every
// node runs it.
func (d *Dispatcher) Run(ctx context.Context) {
	for d.released.Wait(ctx, sched.Forever) == nil {
		d.mu.Lock()
		releases := d.releases
		d.releases = nil
		d.mu.Unlock()
		for some := range slices.Chunk(releases, maxPage) {
			logFailure(ctx, "release drivers", d.fleet.Release(ctx, some))
		}
	}
}

// Lead matches in each city that the region owns, until ctx ends.
func (d *Dispatcher) Lead(ctx context.Context) {
	tasks := sched.NewGroup(d.scheduler)
	defer tasks.Wait()
	tasks.Go(func() { d.passBarriers(ctx) })
	tasks.Go(func() { d.prune(ctx) })

	routes := d.hub.Watch(wake.Routes)
	defer routes.Close()
	running := map[string]context.CancelFunc{}
	for ctx.Err() == nil {
		owned := d.owned()
		for city, stop := range running {
			if !slices.Contains(owned, city) {
				stop()
				delete(running, city)
			}
		}
		for _, city := range owned {
			if running[city] == nil {
				tenure, stop := d.scheduler.WithCancel(ctx)
				running[city] = stop
				tasks.Go(func() { (&matcher{Dispatcher: d, city: city}).run(tenure) })
			}
		}
		_ = routes.Wait(ctx, time.Minute)
	}
}

func (d *Dispatcher) owned() []string { return d.db.Ledger.Tenures().OwnedBy(d.db.Ledger.Region()) }

// passBarriers runs beside the matchers, so that offers for bookings already
// cleared never wait for a distant peer. One barrier serves every city.
func (d *Dispatcher) passBarriers(ctx context.Context) {
	for d.needBarrier.Wait(ctx, sched.Forever) == nil {
		position, err := d.barrier(ctx)
		logFailure(ctx, "pass the barrier", err)
		if err == nil && d.cleared.Swap(position) != position {
			for _, city := range d.owned() {
				d.hub.NotifyHere(wake.Waiting(city))
			}
		}
	}
}

func (d *Dispatcher) prune(ctx context.Context) {
	for sched.Sleep(ctx, d.scheduler, pruneEvery) == nil {
		logFailure(ctx, "prune drivers", d.fleet.Prune(ctx, d.owned()...))
	}
}

// logFailure logs a failure of work that will be tried again.
func logFailure(ctx context.Context, work string, err error) {
	if err != nil && ctx.Err() == nil && !ledger.Fenced(err) {
		slog.Warn("could not "+work, "error", err)
	}
}
