package demo

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/replay"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// pace is how often each city books, for how long, and how long a ride can take.
type pace struct{ every, lasting, longest time.Duration }

var (
	// storyPace is for the rides that run during the demo, and end with it.
	storyPace = pace{every: 60 * time.Millisecond, lasting: 9 * time.Second, longest: time.Second}
	// backgroundPace keeps some fifty rides on each city's map.
	backgroundPace = pace{every: time.Second, lasting: time.Hour, longest: 100 * time.Second}
)

// KeepBusy sends rides through a cluster of the default regions until ctx ends.
func KeepBusy(ctx context.Context, c *cluster.Cluster) error {
	cities, err := c.Cities(ctx)
	for err == nil && ctx.Err() == nil {
		var rides []replay.Ride
		if rides, err = backgroundPace.rides(cities); err == nil {
			err = replay.New(c, 1).Run(ctx, rides, func() {})
		}
	}
	return err
}

func (p pace) rides(cities []*onecabv1.City) (rides []replay.Ride, err error) {
	world, err := topology.Load("")
	if err != nil {
		return nil, err
	}
	for _, city := range cities {
		for at := time.Duration(0); at < p.lasting; at += p.every {
			pickup, start := near(world, centres[city.GetId()], 0.06), time.Time{}.Add(at+rand.N(p.every))
			rides = append(rides, replay.Ride{City: city, Pickup: pickup, Dropoff: near(world, pickup, 0.02), Start: start, Duration: rand.N(p.longest)})
		}
	}
	return rides, nil
}

// near picks a point of a city, typically some degrees from another.
func near(world *topology.Topology, from *onecabv1.Point, degrees float64) *onecabv1.Point {
	for {
		p := orb.Point{from.GetLongitude() + degrees*rand.NormFloat64(), from.GetLatitude() + degrees*rand.NormFloat64()}
		if world.Locate(p) != nil {
			return booking.Point(p)
		}
	}
}
