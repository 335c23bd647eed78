// Package replay runs trips through a cluster's public API, with simulated
// riders and drivers.
package replay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	// unpacedConcurrency is how many rides are under way at once when nothing paces them.
	unpacedConcurrency = 256
	// maxRides bounds the rides under way when the file's times pace them.
	maxRides = 10_000
	// Real files have days without a trip, and meters left running for hours.
	maxGap      = 15 * time.Minute
	maxDuration = time.Hour
	// doubleTapEvery is how often a rider sends the booking twice, through any region.
	doubleTapEvery = 10
	checkEvery     = time.Second
)

// Ride is one trip to book.
type Ride struct {
	City            *onecabv1.City
	Pickup, Dropoff *onecabv1.Point
	Fare            *onecabv1.Money
	Start           time.Time // only the gaps between rides matter
	Duration        time.Duration
}

// Runner replays one set of rides. Its riders, keys and drivers are its own, and so is its
// vehicle type: its drivers never get a real ride, nor real drivers one of its rides.
type Runner struct {
	cluster *cluster.Cluster
	speed   float64
	name    string
	fleets  map[string]*fleet // by city
	riders  int               // so far; they are numbered from 0

	mu      sync.Mutex
	rides   map[string]*progress // by rider
	first   time.Time            // the earliest booking, by its owner's clock
	errors  map[string]int
	drivers sync.WaitGroup
}

// progress is what a ride's driver tells its rider.
type progress struct {
	ride            Ride
	accepted, ended sched.Channel
}

// New prepares a run at some multiple of real time; 0 is as fast as it goes.
func New(c *cluster.Cluster, speed float64) *Runner {
	return &Runner{
		cluster: c, speed: speed, name: "sim-" + strings.ToLower(rand.Text()[:10]),
		rides: map[string]*progress{}, fleets: map[string]*fleet{}, errors: map[string]int{},
	}
}

// Run books the rides in the order of their starts, and calls done as each ends.
// If ctx ends first, it calls off those under way. It fails if the cluster stops
// answering.
func (s *Runner) Run(ctx context.Context, rides []Ride, done func()) error {
	slices.SortStableFunc(rides, func(a, b Ride) int { return a.Start.Compare(b.Start) })
	return s.Replay(ctx, func(yield func(Ride, error) bool) {
		for _, r := range rides {
			if !yield(r, nil) {
				return
			}
		}
	}, done)
}

// Replay is Run for rides that come in order. It holds only those under way.
func (s *Runner) Replay(ctx context.Context, rides iter.Seq2[Ride, error], done func()) error {
	shift, endShift := context.WithCancel(context.WithoutCancel(ctx))
	defer s.drivers.Wait()
	defer endShift()
	group, ctx := errgroup.WithContext(ctx)
	if group.SetLimit(maxRides); s.speed == 0 {
		group.SetLimit(unpacedConcurrency)
	}
	var due, previous time.Time
	for r, err := range rides {
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		if due.IsZero() {
			due, previous = time.Now(), r.Start
		}
		due, previous = due.Add(s.scale(min(r.Start.Sub(previous), maxGap))), r.Start
		if wake.Sleep(ctx, time.Until(due)) != nil {
			break
		}
		city := r.City.GetId()
		if s.fleets[city] == nil {
			s.fleets[city] = s.newFleet(shift, r.City)
		}
		f, n := s.fleets[city], s.riders
		s.riders++
		group.Go(func() error {
			defer done()
			return s.ride(ctx, f, n, r)
		})
	}
	return group.Wait()
}

func (s *Runner) riderPrefix() string { return s.name + "-rider-" }

func (s *Runner) scale(d time.Duration) time.Duration {
	if s.speed == 0 {
		return 0
	}
	return time.Duration(float64(d) / s.speed)
}

// ride is one rider's part: book, and wait for the ride to end.
func (s *Runner) ride(ctx context.Context, f *fleet, n int, r Ride) error {
	rider := s.riderPrefix() + strconv.Itoa(n)
	p := &progress{r, make(chan struct{}, 1), make(chan struct{}, 1)}
	s.mu.Lock()
	s.rides[rider] = p
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.rides, rider)
	}()

	nearby := f.summon(ctx, r.Pickup)
	defer func() { f.dismiss(nearby) }()
	b, err := s.book(context.WithoutCancel(ctx), f.api, n, &onecabv1.BookRideRequest{
		RiderId: rider, IdempotencyKey: rand.Text(), Pickup: r.Pickup, Dropoff: r.Dropoff, VehicleType: s.name, EstimatedFare: r.Fare,
	})
	check := time.NewTicker(checkEvery)
	defer check.Stop()
	for err == nil && b.GetState() < booking.UnderReview {
		select {
		case <-p.ended:
			return nil
		case <-p.accepted:
			f.dismiss(nearby)
			nearby = nil
		case <-check.C:
			var res *onecabv1.GetBookingResponse
			if res, err = f.api.GetBooking(context.WithoutCancel(ctx), &onecabv1.GetBookingRequest{BookingId: b.GetId()}); res.GetBooking().GetState() == booking.Matching {
				f.dismiss(nearby) // an older booking took that one
				nearby = f.summon(ctx, r.Pickup)
			}
			b = res.GetBooking()
		case <-ctx.Done():
			// Cancelling fails for a ride that has begun, which its driver then completes.
			_, _ = f.api.CancelBooking(context.WithoutCancel(ctx), &onecabv1.CancelBookingRequest{BookingId: b.GetId()})
			return nil
		}
	}
	if failure, ok := errors.AsType[*client.Error](err); ok && (failure.Reason == "" || failure.Reason == client.Unauthenticated) {
		return fmt.Errorf("the cluster stopped answering: %w", err)
	}
	s.countError(err)
	return nil
}

func (s *Runner) book(ctx context.Context, api *client.Client, n int, req *onecabv1.BookRideRequest) (*onecabv1.Booking, error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	if n%doubleTapEvery == 0 {
		wg.Go(func() {
			elsewhere := s.cluster.Names[mathrand.N(len(s.cluster.Names))]
			_, err := s.cluster.Backend(elsewhere).BookRide(ctx, req)
			s.countError(err)
		})
	}
	res, err := api.BookRide(ctx, req)
	s.mu.Lock()
	defer s.mu.Unlock()
	if created := res.GetBooking().GetCreateTime().AsTime(); err == nil && (s.first.IsZero() || created.Before(s.first)) {
		s.first = created
	}
	return res.GetBooking(), err
}

// countError counts a call that failed for good.
func (s *Runner) countError(err error) {
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Reason != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.errors[string(failure.Reason)]++
	}
}

func (s *Runner) progressOf(rider string) *progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rides[rider]
}
