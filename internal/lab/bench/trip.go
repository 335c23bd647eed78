package bench

import (
	"context"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const heartbeatEvery = 5 * time.Second

// trip runs whole trips: book, offer, accept, arrive, start, complete.
func (r *run) trip(ctx context.Context) (Result, error) {
	return r.withDrivers(ctx, func(trip operation) operation { return trip })
}

// withDrivers measures a workload that is built around the operation of a whole
// trip. Each caller brings a driver, and books from where that driver waits; who
// gets which ride is the dispatcher's choice.
func (r *run) withDrivers(ctx context.Context, around func(trip operation) operation) (Result, error) {
	shift, endShift := context.WithCancel(context.WithoutCancel(ctx))
	var drivers sync.WaitGroup
	defer drivers.Wait()
	defer endShift()
	var endings sync.Map // from rider to chan error
	vehicle := r.name + "-cab"

	beats := make([]*onecabv1.HeartbeatRequest, r.Callers)
	err := setUp(ctx, r.Callers, func(ctx context.Context, i int) error {
		beats[i] = r.beat(r.id("-cab-", int64(i)), int64(i))
		beats[i].VehicleType = vehicle
		offers, err := r.watchDriver(shift, beats[i].GetDriverId())
		if err != nil {
			return err
		}
		drivers.Go(func() {
			for news, err := offers.Recv(); err == nil; news, err = offers.Recv() {
				if news.GetOffer() == nil {
					continue
				}
				rider, err := r.drive(shift, beats[i].GetDriverId(), news.GetOffer())
				if ending, ok := endings.LoadAndDelete(rider); ok {
					ending.(chan error) <- err
				}
			}
		})
		drivers.Go(func() {
			for wake.Sleep(shift, heartbeatEvery) == nil {
				_, _ = r.Drivers.Heartbeat(shift, beats[i]) // if these fail, so do the trips
			}
		})
		_, err = r.Drivers.Heartbeat(ctx, beats[i])
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return r.measure(ctx, around(func(ctx context.Context, caller int, _ int64) error {
		req, ending := r.request(int64(caller)), make(chan error, 1)
		req.VehicleType = vehicle
		endings.Store(req.GetRiderId(), ending)
		defer endings.Delete(req.GetRiderId())
		if _, err := r.Bookings.BookRide(ctx, req); err != nil {
			return err
		}
		select {
		case err := <-ending:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})), nil
}

// drive takes a ride from its offer to its end, and returns its rider.
func (r *run) drive(ctx context.Context, driver string, offer *onecabv1.Offer) (rider string, err error) {
	id := offer.GetBookingId()
	accepted, err := r.Drivers.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{BookingId: id, DriverId: driver, OfferId: offer.GetId()})
	if err == nil {
		_, err = r.Drivers.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: id, DriverId: driver})
	}
	if err == nil {
		_, err = r.Drivers.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: id, DriverId: driver})
	}
	if err == nil {
		_, err = r.Drivers.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: driver})
	}
	return accepted.GetBooking().GetRiderId(), err
}
