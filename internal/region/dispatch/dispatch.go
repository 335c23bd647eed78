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
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/store"
)

const (
	// lookAgain covers for lost wake-ups, and for drivers who move into reach.
	lookAgain  = 500 * time.Millisecond
	pruneEvery = 30 * time.Second
	// maxReleases bounds the backlog. One that is dropped costs a driver a wait for
	// their next heartbeat.
	maxReleases = 65536
)

// Barrier passes a barrier with every reachable peer, and returns how far the
// region's own log has thereby been cleared for offers.
type Barrier func(context.Context) (position int64, err error)

// Dispatcher matches bookings and drivers.
type Dispatcher struct {
	store   *store.Store
	fleet   *fleet.Fleet
	hub     *wake.Hub
	barrier Barrier
	now     func() time.Time

	cleared     atomic.Int64
	needBarrier sched.Channel
	releases    chan fleet.Release
}

// New returns a dispatcher. Call it before the store runs.
func New(s *store.Store, f *fleet.Fleet, hub *wake.Hub, barrier Barrier, now func() time.Time) *Dispatcher {
	d := &Dispatcher{
		store: s, fleet: f, hub: hub, barrier: barrier, now: now,
		needBarrier: make(chan struct{}, 1), releases: make(chan fleet.Release, maxReleases),
	}
	s.Observe(d.noteReleases)
	return d
}

// noteReleases queues the drivers whom a commit let go, for whatever reason.
func (d *Dispatcher) noteReleases(changes *ledger.Changes) {
	for _, u := range changes.Updates {
		before := u.Before.Booking
		if before == nil || before.Engaged() == "" || before.Engaged() == u.After.Booking.Engaged() {
			continue
		}
		// A city that has just left has its claims here still, and may come back to them.
		if t := d.store.Tenures()[before.ID.City]; t.Owner != d.store.Region() && d.now().Sub(t.Since) > d.fleet.ClaimLife() {
			continue
		}
		pool := fleet.Pool{City: before.ID.City, VehicleType: before.Request.GetVehicleType()}
		select {
		case d.releases <- fleet.Release{Pool: pool, Driver: before.Engaged(), Booking: before.ID.String(), Free: true}:
		default:
		}
	}
}

// Run frees the drivers whom this node's commits let go, until ctx ends. Every
// node runs it.
func (d *Dispatcher) Run(ctx context.Context) {
	for {
		select {
		case first := <-d.releases:
			releases := []fleet.Release{first}
			for len(d.releases) > 0 && len(releases) < maxPage {
				releases = append(releases, <-d.releases)
			}
			complain(ctx, "release drivers", d.fleet.Release(ctx, releases))
		case <-ctx.Done():
			return
		}
	}
}

// Lead matches in each city that the region owns, until ctx ends.
func (d *Dispatcher) Lead(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { d.passBarriers(ctx) })
	wg.Go(func() { d.prune(ctx) })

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
				tenure, stop := context.WithCancel(ctx)
				running[city] = stop
				wg.Go(func() { (&matcher{Dispatcher: d, city: city}).run(tenure) })
			}
		}
		_ = routes.Wait(ctx, time.Minute)
	}
}

func (d *Dispatcher) owned() []string { return d.store.Tenures().OwnedBy(d.store.Region()) }

// passBarriers runs beside the matchers, so that offers for bookings already
// cleared never wait for a distant peer. One barrier serves every city.
func (d *Dispatcher) passBarriers(ctx context.Context) {
	for {
		select {
		case <-d.needBarrier:
		case <-ctx.Done():
			return
		}
		position, err := d.barrier(ctx)
		complain(ctx, "pass the barrier", err)
		if err == nil && d.cleared.Swap(position) != position {
			for _, city := range d.owned() {
				d.hub.NotifyHere(wake.Waiting(city))
			}
		}
	}
}

func (d *Dispatcher) prune(ctx context.Context) {
	for wake.Sleep(ctx, pruneEvery) == nil {
		complain(ctx, "prune drivers", d.fleet.Prune(ctx, d.owned()...))
	}
}

// complain logs a failure of work that will be tried again.
func complain(ctx context.Context, work string, err error) {
	if err != nil && ctx.Err() == nil && !ledger.Fenced(err) {
		slog.Warn("could not "+work, "error", err)
	}
}
