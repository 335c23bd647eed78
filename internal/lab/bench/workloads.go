package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/wire/paging"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// readable is how many bookings the read workload spreads over.
	readable = 10_000
	// setUpCallers is how many calls prepare a workload at once.
	setUpCallers = 64
)

// setUp runs some steps side by side, unmeasured.
func setUp(ctx context.Context, steps int, step func(ctx context.Context, i int) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(setUpCallers)
	for i := 0; i < steps && failed.Err() == nil; i++ {
		group.Go(func() error { return step(ctx, i) })
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return fmt.Errorf("prepare the workload: %w", err)
	}
	return nil
}

// book makes a new booking with every call, and then counts the stored ones.
func (r *run) book(ctx context.Context) (Result, error) {
	first, err := r.Bookings.BookRide(ctx, r.request(0))
	if err != nil {
		return Result{}, err
	}
	result := r.measure(ctx, func(ctx context.Context, _ int, n int64) error {
		_, err := r.Bookings.BookRide(ctx, r.request(n))
		return err
	})
	if r.Unchecked || ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	stored := int64(-1) // for the first
	ours := paging.Run{City: r.City, VehicleType: r.name, Began: first.GetBooking().GetCreateTime().AsTime()}
	if _, err := ours.Walk(ctx, r.Owner, func(*onecabv1.Booking) { stored++ }); err != nil {
		return result, fmt.Errorf("count the stored bookings: %w", err)
	}
	if stored < result.Count || stored > result.Count+result.Errors { // a call that failed may have committed
		return result, fmt.Errorf("%d bookings were acknowledged, but %d are stored", result.Count, stored)
	}
	return result, nil
}

// bringFleetOnline sends each driver's first heartbeat.
func (r *run) bringFleetOnline(ctx context.Context) error {
	const batch = 1000
	return setUp(ctx, (r.Fleet+batch-1)/batch, func(ctx context.Context, i int) error {
		return r.beatFleet(ctx, int64(i*batch), min(batch, r.Fleet-i*batch))
	})
}

// heartbeat moves a fleet about.
func (r *run) heartbeat(ctx context.Context) (Result, error) {
	if err := r.bringFleetOnline(ctx); err != nil {
		return Result{}, err
	}
	size := max(r.Batch, 1)
	result := r.measure(ctx, func(ctx context.Context, _ int, n int64) error {
		return r.beatFleet(ctx, int64(r.Fleet)+n*int64(size), size)
	})
	result.PerSecond *= float64(size)
	return result, nil
}

// beatFleet sends some of the fleet's heartbeats in one call, from the nth ever sent.
func (r *run) beatFleet(ctx context.Context, n int64, size int) error {
	beats := make([]*onecabv1.HeartbeatRequest, size)
	for i := range beats {
		nth := n + int64(i)
		beats[i] = r.beat(r.id("-driver-", nth%int64(r.Fleet)), nth)
	}
	if size == 1 {
		_, err := r.Drivers.Heartbeat(ctx, beats[0])
		return err
	}
	res, err := r.Drivers.BatchHeartbeat(ctx, &onecabv1.BatchHeartbeatRequest{Heartbeats: beats})
	for _, result := range res.GetResults() {
		if result.GetError() != nil {
			return errors.New(result.GetError().GetReason())
		}
	}
	return err
}

func (r *run) someBookings(ctx context.Context) ([]string, error) {
	ids := make([]string, readable)
	return ids, setUp(ctx, len(ids), func(ctx context.Context, i int) error {
		req := r.request(int64(i))
		req.VehicleType += "-idle" // which no driver has
		res, err := r.Bookings.BookRide(ctx, req)
		ids[i] = res.GetBooking().GetId()
		return err
	})
}

func (r *run) get(ctx context.Context, ids []string, n int64) error {
	_, err := r.Bookings.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: ids[n%int64(len(ids))]})
	return err
}

// read gets bookings by ID.
func (r *run) read(ctx context.Context) (Result, error) {
	ids, err := r.someBookings(ctx)
	if err != nil {
		return Result{}, err
	}
	return r.measure(ctx, func(ctx context.Context, _ int, n int64) error { return r.get(ctx, ids, n) }), nil
}

// watchUntil watches a booking until it satisfies ok, which is first asked after
// the stream has opened.
func (r *run) watchUntil(ctx context.Context, id string, ok func(*onecabv1.Booking) (bool, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.Bookings.WatchBooking(ctx, &onecabv1.WatchBookingRequest{BookingId: id})
	for done := false; err == nil && !done; {
		var news *onecabv1.WatchBookingResponse
		if news, err = stream.Recv(); err == nil {
			done, err = ok(news.GetBooking())
		}
	}
	return err
}

func (r *run) cancel(ctx context.Context, id string) error {
	_, err := r.Bookings.CancelBooking(ctx, &onecabv1.CancelBookingRequest{BookingId: id})
	return err
}

// watch books, opens a stream, cancels, and waits for the stream to say so.
func (r *run) watch(ctx context.Context) (Result, error) {
	return r.measure(ctx, func(ctx context.Context, _ int, n int64) error {
		res, err := r.Bookings.BookRide(ctx, r.request(n))
		if err != nil {
			return err
		}
		return r.watchUntil(ctx, res.GetBooking().GetId(), func(b *onecabv1.Booking) (bool, error) {
			if b.GetState() == booking.Cancelled {
				return true, nil
			}
			return false, r.cancel(ctx, b.GetId())
		})
	}), nil
}

// offer times a booking to its first offer, among a whole fleet of free drivers.
// The fleet falls silent after 30 s, so a run must be shorter.
func (r *run) offer(ctx context.Context) (Result, error) {
	if err := r.bringFleetOnline(ctx); err != nil {
		return Result{}, err
	}
	var cancels sync.WaitGroup
	defer cancels.Wait()
	return r.measure(ctx, func(calls context.Context, _ int, n int64) error {
		res, err := r.Bookings.BookRide(calls, r.request(n))
		if err != nil {
			return err
		}
		id := res.GetBooking().GetId()
		defer cancels.Go(func() { _ = r.cancel(ctx, id) }) // to free the driver; else the offer lapses
		return r.watchUntil(calls, id, func(b *onecabv1.Booking) (bool, error) { return b.GetRevision() > res.GetBooking().GetRevision(), nil })
	}), nil
}

// openStreams opens streams that stay idle until ctx ends.
func (r *run) openStreams(ctx context.Context) error {
	return setUp(ctx, r.Streams, func(ctx context.Context, i int) error {
		_, err := r.watchDriver(ctx, r.id("-watcher-", int64(i)))
		return err
	})
}

// watchDriver opens a driver's stream, and takes its first message.
func (r *run) watchDriver(ctx context.Context, driver string) (grpc.ServerStreamingClient[onecabv1.WatchDriverResponse], error) {
	stream, err := r.Drivers.WatchDriver(ctx, &onecabv1.WatchDriverRequest{DriverId: driver, CityId: r.City})
	if err == nil {
		_, err = stream.Recv()
	}
	return stream, err
}

// mixed is a city's day: for each trip, 10 reads and 89 heartbeats.
func (r *run) mixed(ctx context.Context) (Result, error) {
	ids, err := r.someBookings(ctx)
	if err != nil {
		return Result{}, err
	}
	return r.withDrivers(ctx, func(trip operation) operation {
		return func(ctx context.Context, caller int, n int64) error {
			switch {
			case n%100 == 0:
				return trip(ctx, caller, n)
			case n%100 <= 10:
				return r.get(ctx, ids, n)
			default:
				return r.beatFleet(ctx, n, 1)
			}
		}
	})
}
