package traffic

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// driver takes every offer, even in the middle of a ride: it is for the cluster
// to keep a driver to one booking.
type driver struct {
	person
	driving sync.Map // booking IDs
}

func (d *driver) work(ctx context.Context) {
	beat := &onecabv1.HeartbeatRequest{DriverId: d.id, CityId: d.city, Location: d.pickups[d.city], VehicleType: d.vehicle}
	for pause := d.upTo(pollEvery); wake.Sleep(ctx, pause) == nil; pause = pollEvery {
		p := d.phone()
		res, _ := p.call(ctx, history.Call{Op: history.Heartbeat, City: d.city, Driver: d.id}, func(ctx context.Context, api *client.Client) (answer, error) {
			return api.Heartbeat(ctx, beat)
		})
		news := res.(*onecabv1.HeartbeatResponse)
		id := cmp.Or(news.GetBooking().GetId(), news.GetOffer().GetBookingId())
		if id == "" {
			continue
		}
		if _, already := d.driving.LoadOrStore(id, true); !already {
			d.people.Go(func() {
				defer d.driving.Delete(id)
				d.drive(ctx, p, id, news)
			})
		}
	}
}

// drive takes a ride on from where it stands, until it ends or a step is refused.
// The next heartbeat tells the driver if it is still to be driven.
func (d *driver) drive(ctx context.Context, p *phone, id string, news *onecabv1.HeartbeatResponse) {
	for b := news.GetBooking(); ; {
		op, send := d.nextStep(id, b, news.GetOffer())
		length, _ := time.ParseDuration(b.GetMetadata()[lengthKey]) // none before the accept
		if send == nil || wake.Sleep(ctx, length/3) != nil {
			return
		}
		res, failure := p.call(ctx, history.Call{Op: op, City: d.city, Driver: d.id, BookingID: id}, send)
		if b = res.GetBooking(); failure != nil || b.GetDriverId() != d.id {
			return
		}
	}
}

func (d *driver) nextStep(id string, b *onecabv1.Booking, offer *onecabv1.Offer) (history.Op, request) {
	switch b.GetState() {
	case onecabv1.BookingState_BOOKING_STATE_UNSPECIFIED:
		return history.Accept, func(ctx context.Context, api *client.Client) (answer, error) {
			return api.AcceptOffer(ctx, &onecabv1.AcceptOfferRequest{BookingId: id, DriverId: d.id, OfferId: offer.GetId()})
		}
	case onecabv1.BookingState_BOOKING_STATE_ASSIGNED:
		return history.Arrive, func(ctx context.Context, api *client.Client) (answer, error) {
			return api.Arrive(ctx, &onecabv1.ArriveRequest{BookingId: id, DriverId: d.id})
		}
	case onecabv1.BookingState_BOOKING_STATE_ARRIVED:
		return history.Start, func(ctx context.Context, api *client.Client) (answer, error) {
			return api.StartTrip(ctx, &onecabv1.StartTripRequest{BookingId: id, DriverId: d.id})
		}
	case onecabv1.BookingState_BOOKING_STATE_IN_TRIP, onecabv1.BookingState_BOOKING_STATE_UNDER_REVIEW:
		return history.Complete, func(ctx context.Context, api *client.Client) (answer, error) {
			return api.CompleteTrip(ctx, &onecabv1.CompleteTripRequest{BookingId: id, DriverId: d.id})
		}
	default:
		return "", nil
	}
}
