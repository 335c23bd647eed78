package replay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const goodbyeTime = 3 * time.Second

// work takes every offer until the shift ends.
func (f *fleet) work(d *driver) {
	offers, err := f.api.WatchDriver(f.shift, &onecabv1.WatchDriverRequest{DriverId: d.id, CityId: f.city})
	for answered := ""; err == nil; {
		var news *onecabv1.WatchDriverResponse
		if news, err = offers.Recv(); news.GetOffer() != nil && news.GetOffer().GetId() != answered {
			answered = news.GetOffer().GetId()
			f.update(d, func() { d.driving = true })
			f.drive(d, news.GetOffer())
			f.update(d, func() { d.driving, d.at = false, news.GetOffer().GetDropoff() })
		}
	}
	f.countError(err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(f.shift), goodbyeTime)
	defer cancel()
	_, _ = f.api.GoOffline(ctx, &onecabv1.GoOfflineRequest{DriverId: d.id, CityId: f.city}) // else the driver times out
}

// drive takes one ride from offer to end. The end of the shift only cuts it short.
func (f *fleet) drive(d *driver, offer *onecabv1.Offer) {
	ctx := context.WithoutCancel(f.shift)
	accepted, err := f.api.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{BookingId: offer.GetBookingId(), DriverId: d.id, OfferId: offer.GetId()})
	if err == nil {
		err = f.finishRide(ctx, d, accepted.GetBooking())
	}
	// Heartbeats keep the ride this driver's, so nobody else would ever end it.
	for ; err != nil; err = f.resume(ctx, d) {
		if f.countError(err); errors.Is(err, client.OfferNotCurrent) || wake.Sleep(f.shift, checkEvery) != nil {
			return
		}
	}
}

// resume carries on with the driver's ride, if any, as the owner has it: a call that
// failed may have taken effect, and a failover may have lost one that succeeded.
func (f *fleet) resume(ctx context.Context, d *driver) error {
	f.mu.Lock()
	beat := f.heartbeat(d)
	f.mu.Unlock()
	res, err := f.api.Heartbeat(f.shift, beat)
	if err != nil {
		return err
	}
	return f.finishRide(ctx, d, res.GetBooking())
}

// finishRide takes the steps that are left of a ride.
func (f *fleet) finishRide(ctx context.Context, d *driver, b *onecabv1.Booking) error {
	id, p := b.GetId(), cmp.Or(f.progressOf(b.GetRiderId()), &progress{})
	switch b.GetState() {
	case booking.Assigned:
		p.accepted.Notify()
		if _, err := f.api.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: id, DriverId: d.id}); err != nil {
			return err
		}
		fallthrough
	case booking.Arrived:
		if _, err := f.api.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: id, DriverId: d.id}); err != nil {
			return err
		}
		_ = wake.Sleep(f.shift, f.scale(min(p.ride.Duration, maxDuration)))
		fallthrough
	case booking.InTrip:
		if _, err := f.api.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: d.id}); err != nil {
			return err
		}
		p.ended.Notify()
	default: // the driver has no ride to go on with
	}
	return nil
}
