package dispatch

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/fleet"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/internal/wake"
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

	alive atomic.Int64 // when the region was last known to run, in Unix nanoseconds
	deaf  time.Time    // when heartbeats last could not be stored
}

// NewDeadlines returns the deadlines of a region that has been down for a while.
func NewDeadlines(s *store.Store, f *fleet.Fleet, now func() time.Time, downtime time.Duration) *Deadlines {
	d := &Deadlines{store: s, fleet: f, now: now}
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
		due, err := d.store.Due(ctx, d.store.Tenures().Writable(d.store.Region(), now), cutoff, maxPage)
		if err != nil {
			return err
		}
		baseline := d.baseline(ctx)
		applied := d.Applied()
		if applied || len(due) == 0 {
			d.alive.Store(now.UnixNano())
		}
		if len(due) == 0 || applied && !leading {
			return nil
		}
		if err := cmp.Or(d.store.DoAll(ctx, d.expiries(ctx, due, baseline))...); err != nil {
			return err
		}
	}
}

// baseline returns the time before which no driver's silence counts: when Redis
// last failed, or lost its records. If it lost them in an outage of the whole
// region, that is the region's last sign of life before it.
func (d *Deadlines) baseline(ctx context.Context) time.Time {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	since, err := d.fleet.CompleteSince(ctx, d.lastAlive())
	if err != nil {
		d.deaf = d.now()
	}
	return booking.Latest(since, d.deaf)
}

func (d *Deadlines) expiries(ctx context.Context, due []ledger.Entry, baseline time.Time) []ledger.Command {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	commands := make([]ledger.Command, len(due))
	cabs, drivers := map[string][]*ledger.Expire{}, map[string][]string{}
	for i, e := range due {
		c := &ledger.Expire{ID: e.Booking.ID, Heard: baseline}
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
