package traffic

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
)

// The crowd acts at random, from the seed, and may all be stuck behind a cut at once. A
// verdict must not depend on that chance, so the other people here are scripted to produce the
// evidence that a plan needs. Each of those keeps to one region, and to a vehicle type of
// their own.

const (
	// longWait is longer than a fault and its heal, and shorter than a region's deadlines.
	longWait      = 30 * time.Second
	newRiderEvery = time.Second
	// doubleBookingLead is how long before a cut ends a rider books on both its sides.
	doubleBookingLead = 1500 * time.Millisecond
)

// behaviour is how a person acts.
type behaviour struct {
	odds     plan.Traffic
	manner   history.Manner // empty for the crowd
	vehicle  string
	length   time.Duration // of each ride; random if zero
	patience time.Duration // for a driver
}

func (t *Traffic) newPerson(city, home, name string, h behaviour) person {
	t.created++
	return person{
		Traffic: t, behaviour: h, id: fmt.Sprintf("%s-%s-%s", t.history.Run, city, name), city: city, home: home,
		random: rand.New(rand.NewPCG(t.history.Seed, t.created)),
	}
}

func (t *Traffic) drive(ctx context.Context, p person) {
	t.people.Go(func() { (&driver{person: p}).work(ctx) })
}

func (t *Traffic) ride(ctx context.Context, p person) {
	t.people.Go(func() { rider{p}.live(ctx) })
}

// startCrowd makes each region home to some of a city's people.
func (t *Traffic) startCrowd(ctx context.Context, city string) {
	regions, h := t.history.Regions, behaviour{odds: t.history.Plan.Traffic, vehicle: t.history.Run, patience: patience}
	for n := range h.odds.Drivers {
		t.drive(ctx, t.newPerson(city, regions[n%len(regions)], fmt.Sprint("driver-", n+1), h))
	}
	for n := range h.odds.Riders {
		t.ride(ctx, t.newPerson(city, regions[n%len(regions)], fmt.Sprint("rider-", n+1), h))
	}
}

// startPair gives a rider a driver to whom no other ride is offered.
func (t *Traffic) startPair(ctx context.Context, city, home, name string, length time.Duration) {
	h := behaviour{manner: history.Regular, vehicle: t.history.Run + "-" + name, length: length, patience: patience}
	t.drive(ctx, t.newPerson(city, home, name+"-driver", h))
	t.ride(ctx, t.newPerson(city, home, name+"-rider", h))
}

// startRegulars keeps short rides going at a city's owner. The plan's city has them in
// every region, since any may come to serve it, or have to turn its riders away.
func (t *Traffic) startRegulars(ctx context.Context, city string) {
	for n, region := range t.history.Regions {
		if city == t.history.Plan.City || region == t.history.Owners[city] {
			t.startPair(ctx, city, region, fmt.Sprint("regular-", n+1), shortRide)
		}
	}
}

// startLongRides starts two rides that a fault could wrongly end: one that waits for a driver,
// and one under way.
func (t *Traffic) startLongRides(ctx context.Context, city string) {
	t.ride(ctx, t.newPerson(city, t.history.Owners[city], "waiting-rider", t.waiting()))
	t.startPair(ctx, city, t.history.Owners[city], "slow", 2*longWait)
}

// startNewRiders has a new rider book at a city's owner every second, and soon cancel. While
// the owner cannot commit, all other riders are stuck in their rides, so only these show its
// failures.
func (t *Traffic) startNewRiders(ctx context.Context, city string) {
	r := rider{t.newPerson(city, t.history.Owners[city], "newcomer", t.waiting())}
	t.people.Go(func() {
		for n := 1; wake.Sleep(ctx, newRiderEvery) == nil; n++ {
			next := r.newRide(city, "ride", shortRide)
			next.order.RiderId, next.patience = fmt.Sprint(r.id, "-", n), 0
			t.people.Go(func() { next.take(ctx) })
		}
	})
}

func (t *Traffic) waiting() behaviour {
	return behaviour{manner: history.Waiting, vehicle: t.history.Run + "-none", patience: longWait}
}

// startDoubleBookers has a rider book on both sides of each isolation, and wait for the heal.
func (t *Traffic) startDoubleBookers(ctx context.Context) {
	for n, step := range t.history.Plan.Timeline {
		if step.Do != plan.Isolate {
			continue
		}
		at := step.At + step.For - doubleBookingLead
		for region, city := range t.sides(step, at) {
			booker := rider{t.newPerson(t.history.Plan.City, region, fmt.Sprint("twin-", n+1), t.waiting())}
			t.people.Go(func() {
				if wake.Sleep(ctx, at-time.Since(t.history.Began)) == nil {
					booker.newRide(city, "ride-"+region, shortRide).take(ctx)
				}
			})
		}
	}
}

// sides returns an isolated region and one other, each with a city that it serves at some time.
func (t *Traffic) sides(isolation plan.Step, at time.Duration) map[string]string {
	moving, owners := t.history.Plan.City, maps.Clone(t.history.Owners)
	for _, step := range t.history.Plan.Timeline {
		if !step.Do.Moves() || step.At >= at {
			continue
		}
		if former := owners[moving]; step.At >= isolation.At && (former == isolation.Region || step.To == isolation.Region) {
			return map[string]string{former: moving, step.To: moving}
		}
		owners[moving] = step.To
	}
	near := slices.IndexFunc(t.cities, func(city string) bool { return owners[city] == isolation.Region })
	far := slices.IndexFunc(t.cities, func(city string) bool { return owners[city] != isolation.Region })
	if near < 0 || far < 0 {
		return nil
	}
	return map[string]string{isolation.Region: t.cities[near], owners[t.cities[far]]: t.cities[far]}
}
