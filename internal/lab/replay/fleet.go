package replay

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	heartbeatEvery = 5 * time.Second
	heartbeatBatch = 1000
	// nearbyDegrees is about 300 m.
	nearbyDegrees = 0.003
)

// fleet is one city's simulated drivers. It grows with demand: for each rider an
// idle driver cruises over, and the dispatcher picks whoever is nearest.
type fleet struct {
	*Runner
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

func (s *Runner) newFleet(shift context.Context, city *onecabv1.City) *fleet {
	f := &fleet{Runner: s, shift: shift, city: city.GetId(), api: s.cluster.Backend(city.GetOwnerRegion()), idle: map[*driver]struct{}{}}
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
	f.countError(err)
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
		f.countError(err)
	}
}
