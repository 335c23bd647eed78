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

// The crowd does what the seed says, and may all be stuck behind a cut at once. So
// that a verdict never rests on its luck, the others here make the evidence that a
// plan needs. They keep to one region, and to a vehicle type of their own.

const (
	// longWait outlasts a fault and its heal, but not the limits of a region.
	longWait      = 30 * time.Second
	newcomerEvery = time.Second
	// twinLead is how long before a cut ends a rider books on both its sides.
	twinLead = 1500 * time.Millisecond
)

// habits are how a person behaves.
type habits struct {
	luck     plan.Traffic
	manner   history.Manner // empty for the crowd
	vehicle  string
	length   time.Duration // of each ride; zero leaves it to luck
	patience time.Duration // for a driver
}

func (t *Traffic) hire(city, home, name string, h habits) person {
	t.hired++
	return person{
		Traffic: t, habits: h, id: fmt.Sprintf("%s-%s-%s", t.history.Run, city, name), city: city, home: home,
		dice: rand.New(rand.NewPCG(t.history.Seed, t.hired)),
	}
}

func (t *Traffic) drive(ctx context.Context, p person) {
	t.people.Go(func() { (&driver{person: p}).work(ctx) })
}

func (t *Traffic) ride(ctx context.Context, p person) {
	t.people.Go(func() { rider{p}.live(ctx) })
}

// hireCrowd makes each region home to some of a city's people.
func (t *Traffic) hireCrowd(ctx context.Context, city string) {
	regions, h := t.history.Regions, habits{luck: t.history.Plan.Traffic, vehicle: t.history.Run, patience: patience}
	for n := range h.luck.Drivers {
		t.drive(ctx, t.hire(city, regions[n%len(regions)], fmt.Sprint("driver-", n+1), h))
	}
	for n := range h.luck.Riders {
		t.ride(ctx, t.hire(city, regions[n%len(regions)], fmt.Sprint("rider-", n+1), h))
	}
}

// hirePair gives a rider a driver to whom no other ride is offered.
func (t *Traffic) hirePair(ctx context.Context, city, home, name string, length time.Duration) {
	h := habits{manner: history.Regular, vehicle: t.history.Run + "-" + name, length: length, patience: patience}
	t.drive(ctx, t.hire(city, home, name+"-driver", h))
	t.ride(ctx, t.hire(city, home, name+"-rider", h))
}

// hireRegulars keeps short rides going at a city's owner. The plan's city has them in
// every region, since any may come to serve it, or have to turn its riders away.
func (t *Traffic) hireRegulars(ctx context.Context, city string) {
	for n, region := range t.history.Regions {
		if city == t.history.Plan.City || region == t.history.Owners[city] {
			t.hirePair(ctx, city, region, fmt.Sprint("regular-", n+1), shortRide)
		}
	}
}

// hireWitnesses gives a fault rides to spoil: one that waits, and one under way.
func (t *Traffic) hireWitnesses(ctx context.Context, city string) {
	t.ride(ctx, t.hire(city, t.history.Owners[city], "waiting-rider", t.waiting()))
	t.hirePair(ctx, city, t.history.Owners[city], "slow", 2*longWait)
}

// hireNewcomers has new riders book at a city's owner, and soon cancel. While it cannot
// commit, everyone else is stuck in a ride, and it would have no booking to fail.
func (t *Traffic) hireNewcomers(ctx context.Context, city string) {
	r := rider{t.hire(city, t.history.Owners[city], "newcomer", t.waiting())}
	t.people.Go(func() {
		for n := 1; wake.Sleep(ctx, newcomerEvery) == nil; n++ {
			next := r.newRide(city, "ride", shortRide)
			next.order.RiderId, next.patience = fmt.Sprint(r.id, "-", n), 0
			t.people.Go(func() { next.take(ctx) })
		}
	})
}

func (t *Traffic) waiting() habits {
	return habits{manner: history.Waiting, vehicle: t.history.Run + "-none", patience: longWait}
}

// hireTwins has a rider book on both sides of each isolation, and wait for the heal.
func (t *Traffic) hireTwins(ctx context.Context) {
	for n, step := range t.history.Plan.Timeline {
		if step.Do != plan.Isolate {
			continue
		}
		at := step.At + step.For - twinLead
		for region, city := range t.sides(step, at) {
			twin := rider{t.hire(t.history.Plan.City, region, fmt.Sprint("twin-", n+1), t.waiting())}
			t.people.Go(func() {
				if wake.Sleep(ctx, at-time.Since(t.history.Began)) == nil {
					twin.newRide(city, "ride-"+region, shortRide).take(ctx)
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
