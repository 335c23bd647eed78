package dispatch

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/store"
)

const (
	sweepEvery = 200 * time.Millisecond
	// outage is how long a region must have been down for its bookings to be suspect.
	outage = 5 * time.Second
	// redisPatience keeps a stalled Redis from looking like an outage of the region.
	redisPatience = time.Second
)

// Deadlines applies the offer and matching deadlines and the silence limits.
type Deadlines struct {
	store *store.Store
	fleet *fleet.Fleet
	now   func() time.Time

	alive atomic.Int64         // when the region was last known to run, in Unix nanoseconds
	deaf  map[string]time.Time // when each city's heartbeats last could not be stored
}

// NewDeadlines returns the deadlines of a region that has been down for a while.
func NewDeadlines(s *store.Store, f *fleet.Fleet, now func() time.Time, downtime time.Duration) *Deadlines {
	d := &Deadlines{store: s, fleet: f, now: now, deaf: map[string]time.Time{}}
	d.alive.Store(now().Add(-downtime).UnixNano())
	return d
}

// Applied is false from an outage until the deadlines that passed meanwhile have
// been applied. Until then the region must neither serve its log nor learn that
// it has lost a city, or an hours-old booking could beat its rider's real one.
func (d *Deadlines) Applied() bool { return d.now().Sub(d.lastAlive()) < outage }

func (d *Deadlines) lastAlive() time.Time { return time.Unix(0, d.alive.Load()) }

// Run applies deadlines until ctx ends: while this node leads, and after an outage.
func (d *Deadlines) Run(ctx context.Context, leading func() bool) {
	for {
		err := d.sweep(ctx, leading())
		complain(ctx, "apply deadlines", err)
		pause := sweepEvery
		if err != nil && !ledger.Fenced(err) {
			pause = lookAgain
		}
		if wake.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (d *Deadlines) sweep(ctx context.Context, leading bool) error {
	cutoff := d.now()
	for {
		now := d.now()
		cities := d.store.Tenures().Writable(d.store.Region(), now)
		due, err := d.store.Due(ctx, cities, cutoff, maxPage)
		if err != nil {
			return err
		}
		baselines := d.baselines(ctx, cities)
		applied := d.Applied()
		if applied || len(due) == 0 {
			d.alive.Store(now.UnixNano())
		}
		if len(due) == 0 || applied && !leading {
			return nil
		}
		if err := cmp.Or(d.store.CommitAll(ctx, d.expiries(ctx, due, baselines))...); err != nil {
			return err
		}
	}
}

// baselines returns the time before which no silence counts in each city: when
// Redis last failed, or lost its records. If it lost them in an outage of the whole
// region, that is the region's last sign of life before it.
func (d *Deadlines) baselines(ctx context.Context, cities []string) map[string]time.Time {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	since := d.fleet.CompleteSince(ctx, cities, d.lastAlive())
	for _, city := range cities {
		if _, reached := since[city]; !reached {
			d.deaf[city] = d.now()
		}
		since[city] = booking.Latest(since[city], d.deaf[city])
	}
	return since
}

func (d *Deadlines) expiries(ctx context.Context, due []ledger.Entry, baselines map[string]time.Time) []ledger.Command {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	commands := make([]ledger.Command, len(due))
	cabs, drivers := map[string][]*ledger.Expire{}, map[string][]string{}
	for i, e := range due {
		c := &ledger.Expire{ID: e.Booking.ID, Heard: baselines[e.Booking.ID.City]}
		commands[i] = c
		if city := c.ID.City; e.Booking.IsCab() {
			cabs[city], drivers[city] = append(cabs[city], c), append(drivers[city], e.Booking.Driver())
		}
	}
	for city := range cabs {
		sightings, err := d.fleet.Sightings(ctx, city, drivers[city]...)
		for i, c := range cabs[city] {
			if err != nil {
				c.Heard = d.now() // the silence may be ours
			} else {
				c.Heard = booking.Latest(c.Heard, sightings[i].Heard)
			}
		}
	}
	return commands
}
