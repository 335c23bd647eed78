package dispatch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

const (
	sweepEvery = 200 * time.Millisecond
	// outage is how long a region must have been down before it has to apply its deadlines
	// ahead of speaking with peers.
	outage = 5 * time.Second
	// redisTimeout keeps a stalled Redis from looking like an outage of the region.
	redisTimeout = time.Second
)

// Deadlines applies the offer and matching deadlines and the silence limits.
type Deadlines struct {
	db        storage.Database
	fleet     Fleet
	scheduler sched.Scheduler

	alive       atomic.Int64         // when the region was last known to run, in Unix nanoseconds
	redisFailed map[string]time.Time // when each city's heartbeats last could not be stored
}

// NewDeadlines returns the deadlines of a region that has been down for a while.
func NewDeadlines(db storage.Database, f Fleet, s sched.Scheduler, downtime time.Duration) *Deadlines {
	d := &Deadlines{db: db, fleet: f, scheduler: s, redisFailed: map[string]time.Time{}}
	d.alive.Store(db.Ledger.Now().Add(-downtime).UnixNano())
	return d
}

// Applied is false from an outage until the deadlines that passed meanwhile have
// been applied. Until then the region must neither serve its log nor learn that
// it has lost a city, or an hours-old booking could beat its rider's real one.
func (d *Deadlines) Applied() bool { return d.db.Ledger.Now().Sub(d.lastAlive()) < outage }

func (d *Deadlines) lastAlive() time.Time { return time.Unix(0, d.alive.Load()) }

// Run applies deadlines until ctx ends: while this node leads, and after an outage.
func (d *Deadlines) Run(ctx context.Context, leading func() bool) {
	for {
		err := d.sweep(ctx, leading())
		logFailure(ctx, "apply deadlines", err)
		pause := sweepEvery
		if err != nil && !ledger.Fenced(err) {
			pause = lookAgain
		}
		if sched.Sleep(ctx, d.scheduler, pause) != nil {
			return
		}
	}
}

func (d *Deadlines) sweep(ctx context.Context, leading bool) error {
	cutoff := d.db.Ledger.Now()
	for {
		now := d.db.Ledger.Now()
		cities := d.db.Ledger.Tenures().Writable(d.db.Ledger.Region(), now)
		due, err := d.db.Queues.Due(ctx, cities, cutoff, maxPage)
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
		if err := cmp.Or(d.db.Ledger.CommitAll(ctx, d.expiries(ctx, due, baselines))...); err != nil {
			return err
		}
	}
}

// baselines returns the time before which no silence counts in each city: when
// Redis last failed, or lost its records. If it lost them in an outage of the whole
// region, that is the region's last sign of life before it.
func (d *Deadlines) baselines(ctx context.Context, cities []string) map[string]time.Time {
	ctx, cancel := d.scheduler.WithTimeout(ctx, redisTimeout)
	defer cancel()
	since := d.fleet.CompleteSince(ctx, cities, d.lastAlive())
	for _, city := range cities {
		if _, reached := since[city]; !reached {
			d.redisFailed[city] = d.db.Ledger.Now()
		}
		since[city] = booking.Latest(since[city], d.redisFailed[city])
	}
	return since
}

func (d *Deadlines) expiries(ctx context.Context, due []ledger.Entry, baselines map[string]time.Time) []ledger.Command {
	ctx, cancel := d.scheduler.WithTimeout(ctx, redisTimeout)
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
	for _, city := range slices.Sorted(maps.Keys(cabs)) {
		sightings, err := d.fleet.Sightings(ctx, city, drivers[city]...)
		for i, c := range cabs[city] {
			if err != nil {
				c.Heard = d.db.Ledger.Now() // Redis failed, so the driver may not be silent
			} else {
				c.Heard = booking.Latest(c.Heard, sightings[i].Heard)
			}
		}
	}
	return commands
}
