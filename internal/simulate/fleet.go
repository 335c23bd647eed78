package simulate

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	heartbeatEvery = 5 * time.Second
	heartbeatBatch = 1000
	// nearbyDegrees is about 300 m.
	nearbyDegrees = 0.003
	goodbyeTime   = 3 * time.Second
)

// fleet is one city's simulated drivers. It grows with demand: for each rider an
// idle driver cruises over, and the dispatcher picks whoever is nearest.
type fleet struct {
	*Simulation
	shift context.Context
	city  string
	api   *client.Client

	mu   sync.Mutex
	all  []*driver
	idle map[*driver]struct{}
}

type driver struct {
	id                string
	at                *onecabv1.Point
	summoned, driving bool
}

func (s *Simulation) newFleet(shift context.Context, city *onecabv1.City) *fleet {
	f := &fleet{Simulation: s, shift: shift, city: city.GetId(), api: s.cluster.Backend(city.GetOwnerRegion()), idle: map[*driver]struct{}{}}
	s.drivers.Go(func() {
		for wake.Sleep(shift, heartbeatEvery) == nil {
			f.heartbeatAll()
		}
	})
	return f
}

// summon brings an idle driver, or a new one, near a point.
func (f *fleet) summon(ctx context.Context, to *onecabv1.Point) (d *driver) {
	f.mu.Lock()
	for d = range f.idle {
		break
	}
	if delete(f.idle, d); d == nil {
		d = &driver{id: fmt.Sprintf("%s-%s-driver-%d", f.name, f.city, len(f.all))}
		f.all = append(f.all, d)
		f.drivers.Go(func() { f.work(d) })
	}
	near := func(degrees float64) float64 { return degrees + (2*rand.Float64()-1)*nearbyDegrees }
	d.summoned, d.at = true, client.Point(near(to.GetLatitude()), near(to.GetLongitude()))
	beat := f.heartbeat(d)
	f.mu.Unlock()
	_, err := f.api.Heartbeat(ctx, beat)
	f.note(err)
	return d
}

// dismiss lets a summoned driver, if there is one, be summoned again.
func (f *fleet) dismiss(d *driver) {
	if d != nil {
		f.update(d, func() { d.summoned = false })
	}
}

func (f *fleet) update(d *driver, change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	if delete(f.idle, d); !d.summoned && !d.driving {
		f.idle[d] = struct{}{}
	}
}

func (f *fleet) heartbeat(d *driver) *onecabv1.HeartbeatRequest {
	return &onecabv1.HeartbeatRequest{DriverId: d.id, CityId: f.city, Location: d.at, VehicleType: f.name, RecordTime: timestamppb.Now()}
}

func (f *fleet) heartbeatAll() {
	f.mu.Lock()
	beats := make([]*onecabv1.HeartbeatRequest, len(f.all))
	for i, d := range f.all {
		beats[i] = f.heartbeat(d)
	}
	f.mu.Unlock()
	for batch := range slices.Chunk(beats, heartbeatBatch) {
		_, err := f.api.BatchHeartbeat(f.shift, &onecabv1.BatchHeartbeatRequest{Heartbeats: batch})
		f.note(err)
	}
}

// work takes every offer until the shift ends.
func (f *fleet) work(d *driver) {
	offers, err := f.api.WatchDriver(f.shift, &onecabv1.WatchDriverRequest{DriverId: d.id, CityId: f.city})
	for answered := ""; err == nil; {
		var news *onecabv1.WatchDriverResponse
		if news, err = offers.Recv(); news.GetOffer() != nil && news.GetOffer().GetId() != answered {
			answered = news.GetOffer().GetId()
			f.update(d, func() { d.driving = true })
			f.note(f.drive(d, news.GetOffer()))
			f.update(d, func() { d.driving, d.at = false, news.GetOffer().GetDropoff() })
		}
	}
	f.note(err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(f.shift), goodbyeTime)
	defer cancel()
	_, _ = f.api.GoOffline(ctx, &onecabv1.GoOfflineRequest{DriverId: d.id, CityId: f.city}) // else the driver times out
}

// drive takes one ride from offer to end. The end of the shift only cuts it short.
func (f *fleet) drive(d *driver, offer *onecabv1.Offer) error {
	ctx, id := context.WithoutCancel(f.shift), offer.GetBookingId()
	accepted, err := f.api.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{BookingId: id, DriverId: d.id, OfferId: offer.GetId()})
	if err != nil || accepted.GetBooking().GetState() != booking.Assigned {
		return err
	}
	p := cmp.Or(f.progressOf(accepted.GetBooking().GetRiderId()), &progress{})
	wake.Nudge(p.accepted)
	if _, err := f.api.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: id, DriverId: d.id}); err != nil {
		return err
	}
	if _, err := f.api.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: id, DriverId: d.id}); err != nil {
		return err
	}
	_ = wake.Sleep(f.shift, f.scale(min(p.ride.Duration, maxDuration)))
	if _, err := f.api.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: d.id}); err != nil {
		return err
	}
	wake.Nudge(p.ended)
	return nil
}
