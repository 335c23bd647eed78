// Package traffic is a drill's riders and drivers. They behave as people with
// flaky phones do, and every attempt that they make is recorded with its answer.
package traffic

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// pollEvery is far shorter than a real phone's, since each answer is evidence.
const pollEvery = 300 * time.Millisecond

// Traffic is the people of one run.
type Traffic struct {
	at      func(region string) *client.Client
	history *history.History
	cities  []string
	pickups map[string]*onecabv1.Point

	created uint64
	people  sync.WaitGroup
	mu      sync.Mutex // for history.Calls
}

// New prepares the traffic of a history's plan, in its test cities.
func New(ctx context.Context, c *cluster.Cluster, h *history.History) (*Traffic, error) {
	t := &Traffic{at: c.At, history: h, cities: slices.Sorted(maps.Keys(h.Owners)), pickups: map[string]*onecabv1.Point{}}
	for _, city := range t.cities {
		var err error
		if t.pickups[city], err = findPickup(ctx, c.Any(), city); err != nil {
			return nil, fmt.Errorf("find a pickup point in %s: %w", city, err)
		}
	}
	return t, nil
}

// findPickup has the cluster confirm its point, so that no ride can start in a
// real city that overlaps the test city.
func findPickup(ctx context.Context, api *client.Client, city string) (*onecabv1.Point, error) {
	cityMap, err := api.GetCityMap(ctx, &onecabv1.GetCityMapRequest{CityId: city})
	if err != nil {
		return nil, err
	}
	outline, err := boundary.Parse([]byte(cityMap.GetOutlineGeojson()))
	if err != nil {
		return nil, err
	}
	box := outline.Bound()
	for tries, asked := 0, 0; tries < 1e6 && asked < 100; tries++ {
		p := box.Min
		for axis := range p {
			p[axis] += rand.Float64() * (box.Max[axis] - box.Min[axis])
		}
		if !outline.Contains(p) {
			continue
		}
		asked++
		point := booking.Point(p)
		res, err := api.ResolveCity(ctx, &onecabv1.ResolveCityRequest{Point: point})
		if err != nil || res.GetCities()[0].GetId() == city {
			return point, err
		}
	}
	return nil, fmt.Errorf("other cities cover %s", city)
}

// Run books and drives until ctx ends, and adds each call to the history. Calls in
// flight get their answers, and rides under way are left as they are.
func (t *Traffic) Run(ctx context.Context) {
	for _, city := range t.cities {
		t.startCrowd(ctx, city)
	}
	for _, city := range t.cities {
		t.startRegulars(ctx, city)
		if t.history.Plan.Expect.MaxSpoiledRides != nil {
			t.startLongRides(ctx, city)
		}
		if t.history.Plan.Expect.MaxOverstated != nil {
			t.startNewRiders(ctx, city)
		}
	}
	if t.history.Plan.Expect.MinConflicts > 0 {
		t.startDoubleBookers(ctx)
	}
	t.people.Wait()
}

// person is what riders and drivers share. Only a person's main goroutine draws random numbers.
type person struct {
	*Traffic
	behaviour
	id, city, home string
	random         *rand.Rand
}

func (p person) chance(share float64) bool { return p.random.Float64() < share }

func (p person) upTo(most time.Duration) time.Duration {
	return time.Duration(p.random.Int64N(int64(most)))
}

// phone connects to the person's home region or, now and then, to any.
func (p person) phone() *phone {
	if p.chance(p.odds.SwitchRegion) {
		return p.phoneAnywhere()
	}
	return &phone{Traffic: p.Traffic, region: p.home, staysPut: p.manner != ""}
}

func (p person) phoneAnywhere() *phone {
	return &phone{Traffic: p.Traffic, region: p.history.Regions[p.random.IntN(len(p.history.Regions))]}
}
