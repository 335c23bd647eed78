package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/paulmach/orb"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// places is how many points of the city a run spreads over.
const places = 1 << 17

// Target is where the load goes.
type Target struct {
	Bookings onecabv1.BookingServiceClient
	Drivers  onecabv1.DriverServiceClient
	// Owner is the city's owner, which the stored bookings are counted at.
	Owner   onecabv1.BookingServiceClient
	City    string
	Outline *boundary.Boundary
}

// NewTarget returns a target behind one connection.
func NewTarget(conn grpc.ClientConnInterface, city string, outline *boundary.Boundary) Target {
	bookings := onecabv1.NewBookingServiceClient(conn)
	return Target{Bookings: bookings, Drivers: onecabv1.NewDriverServiceClient(conn), Owner: bookings, City: city, Outline: outline}
}

// Options size a workload.
type Options struct {
	Load
	// Fleet is the number of drivers who send heartbeats.
	Fleet int
	// Batch, if above 1, sends that many heartbeats a call. The rate is then in positions.
	Batch int
	// Streams is the number of idle watch streams that stay open beside the load.
	Streams int
	// Name, if set, lets runs share their drivers and vehicle type.
	Name string
	// Unchecked skips reading the bookings back, for a server that only books.
	Unchecked bool
}

// run is one run of a workload. Its riders, drivers and vehicle type are its own,
// so it never mixes with other traffic.
type run struct {
	Target
	Options
	name   string
	points []*onecabv1.Point
}

var workloads = map[string]func(*run, context.Context) (Result, error){
	"book": (*run).book, "trip": (*run).trip, "offer": (*run).offer, "heartbeat": (*run).heartbeat,
	"read": (*run).read, "watch": (*run).watch, "mixed": (*run).mixed,
}

// Workloads lists the names that Run takes.
func Workloads() []string { return slices.Sorted(maps.Keys(workloads)) }

// Run measures a workload.
func Run(ctx context.Context, workload string, t Target, o Options) (Result, error) {
	measure, known := workloads[workload]
	if !known {
		return Result{}, fmt.Errorf("there is no workload %q; there are %s", workload, strings.Join(Workloads(), ", "))
	}
	r := &run{Target: t, Options: o, name: cmp.Or(o.Name, "bench-"+strings.ToLower(rand.Text()[:8]))}
	bound := t.Outline.Bound()
	for tries := 0; len(r.points) < places && tries < 100*places; tries++ {
		p := orb.Point{bound.Left() + mathrand.Float64()*(bound.Right()-bound.Left()), bound.Bottom() + mathrand.Float64()*(bound.Top()-bound.Bottom())}
		if t.Outline.Contains(p) {
			r.points = append(r.points, booking.Point(p))
		}
	}
	if len(r.points) == 0 {
		return Result{}, fmt.Errorf("found no point inside %s", t.City)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := r.openStreams(ctx); err != nil {
		return Result{}, err
	}
	return measure(r, ctx)
}

func (r *run) id(kind string, n int64) string { return r.name + kind + strconv.FormatInt(n, 10) }

func (r *run) place(n int64) *onecabv1.Point { return r.points[n%int64(len(r.points))] }

var fare = &onecabv1.Money{CurrencyCode: "USD", AmountMinor: 1850}

// request is a ride for a new rider with a new key. Both are scattered, as real ones are:
// sequential ones would make every index look faster than it is.
func (r *run) request(n int64) *onecabv1.BookRideRequest {
	return &onecabv1.BookRideRequest{
		RiderId: strconv.FormatUint(mathrand.Uint64(), 36) + "-" + r.name, IdempotencyKey: strconv.FormatUint(mathrand.Uint64(), 36),
		Pickup: r.place(n), Dropoff: r.place(n + 1), VehicleType: r.name, EstimatedFare: fare,
	}
}

func (r *run) beat(driver string, at int64) *onecabv1.HeartbeatRequest {
	return &onecabv1.HeartbeatRequest{DriverId: driver, CityId: r.City, Location: r.place(at), Heading: 90, VehicleType: r.name}
}
