package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// positionTimeout keeps a stalled Redis from stalling reads of bookings.
const positionTimeout = 500 * time.Millisecond

func (s *bookingService) GetBooking(ctx context.Context, req *onecabv1.GetBookingRequest) (*onecabv1.GetBookingResponse, error) {
	id, err := s.replica.bookingID(ctx, &check{}, req.GetBookingId())
	if err != nil {
		return nil, err
	}
	res, err := gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.GetBookingResponse]{
		City: id.City, Request: req, ReadOnly: true,
		Serve:    func(ctx context.Context) (*onecabv1.GetBookingResponse, error) { return s.read(ctx, id, false) },
		FromCopy: func(ctx context.Context) (*onecabv1.GetBookingResponse, error) { return s.read(ctx, id, true) },
	})
	return res, s.replica.explainMissing(ctx, id, err)
}

func (s *bookingService) WatchBooking(req *onecabv1.WatchBookingRequest, stream grpc.ServerStreamingServer[onecabv1.WatchBookingResponse]) error {
	id, err := s.replica.bookingID(stream.Context(), &check{}, req.GetBookingId())
	if err != nil {
		return err
	}
	err = gateway.Watch(s.gateway, stream, gateway.Feed[onecabv1.WatchBookingResponse]{
		City: id.City, Request: req, Topic: wake.Booking(id.String()),
		Read: func(ctx context.Context, stale bool) (*onecabv1.WatchBookingResponse, error) {
			res, err := s.read(ctx, id, stale)
			return &onecabv1.WatchBookingResponse{Booking: res.GetBooking(), DriverPosition: res.GetDriverPosition(), Stale: stale}, err
		},
		Older: func(next, last *onecabv1.WatchBookingResponse) bool {
			return next.GetBooking().GetRevision() < last.GetBooking().GetRevision()
		},
	})
	return s.replica.explainMissing(stream.Context(), id, err)
}

// read returns a booking as its owner has it or, if stale, from the region's copy.
func (s *bookingService) read(ctx context.Context, id booking.ID, stale bool) (*onecabv1.GetBookingResponse, error) {
	entry, err := s.replica.entry(ctx, id, stale)
	if err != nil {
		return nil, err
	}
	b := entry.Booking
	res := &onecabv1.GetBookingResponse{Booking: b.View(), Stale: stale}
	if b.IsCab() && !stale {
		ctx, cancel := context.WithTimeout(ctx, positionTimeout)
		defer cancel()
		if seen, err := s.fleet.Sightings(ctx, id.City, b.Driver()); err == nil && !seen[0].Recorded.IsZero() {
			res.DriverPosition = &onecabv1.DriverPosition{
				Location:   booking.Point(seen[0].Point),
				Heading:    seen[0].Heading,
				RecordTime: timestamppb.New(seen[0].Recorded),
			}
		}
	}
	return res, nil
}

func (s *bookingService) CancelBooking(ctx context.Context, req *onecabv1.CancelBookingRequest) (*onecabv1.CancelBookingResponse, error) {
	var c check
	terms := booking.Cancellation{Reason: cmp.Or(req.GetReason(), booking.ByRider), Note: req.GetNote(), Fee: req.GetFee()}
	if terms.Reason != booking.ByRider && terms.Reason != booking.ByOperator && terms.Reason != booking.NoShow {
		c.fail("reason", "must be %s, %s or %s", booking.ByRider, booking.NoShow, booking.ByOperator)
	}
	c.text("note", terms.Note, maxNote)
	c.money("fee", terms.Fee)
	meant := booking.Target{Driver: req.GetDriverId(), Revision: req.GetIfRevision()}
	if c.optionalName("driverId", meant.Driver, maxID); meant.Revision < 0 {
		c.fail("ifRevision", "must not be negative")
	}
	role := auth.Caller(ctx).Role
	if role == auth.Support && terms.Fee.GetAmountMinor() > 0 {
		return nil, apierror.New(apierror.PermissionDenied, "the role support may cancel, but not with a fee")
	}
	return change(ctx, s.writer, &c, req, ledger.CancelIf(meant, terms, role == auth.Admin),
		func(b *booking.Booking) *onecabv1.CancelBookingResponse {
			return &onecabv1.CancelBookingResponse{Booking: b.View()}
		})
}

// writer takes a change of one booking to its owner region. Its methods are the
// functions write and change, as a method cannot have type parameters.
type writer struct {
	gateway *gateway.Gateway
	replica *replica
	store   *store.Store
}

// bookingRequest is a request to change one booking.
type bookingRequest interface {
	proto.Message
	GetBookingId() string
}

// write ends a request's check, and runs commit in the booking's owner region.
func write[Res any, P gateway.Message[Res]](ctx context.Context, w *writer, c *check, req bookingRequest,
	commit func(context.Context, booking.ID) (*booking.Booking, error), respond func(*booking.Booking) *Res,
) (*Res, error) {
	route := gateway.Route[Res]{Request: req}
	if r, ok := req.(interface{ GetOnPartition() onecabv1.OnPartition }); ok {
		route.OnPartition = r.GetOnPartition()
		c.onPartition(route.OnPartition)
	}
	id, err := w.replica.bookingID(ctx, c, req.GetBookingId())
	if err != nil {
		return nil, err
	}
	route.City = id.City
	route.Serve = func(ctx context.Context) (*Res, error) {
		b, err := commit(ctx, id)
		if err != nil {
			return nil, w.replica.explainMissing(ctx, id, err)
		}
		return respond(b), nil
	}
	return gateway.Call[Res, P](ctx, w.gateway, route)
}

// change is write for a step that concerns only its own booking.
func change[Res any, P gateway.Message[Res]](ctx context.Context, w *writer, c *check, req bookingRequest,
	step ledger.Transition, respond func(*booking.Booking) *Res,
) (*Res, error) {
	return write[Res, P](ctx, w, c, req, func(ctx context.Context, id booking.ID) (*booking.Booking, error) {
		command := &ledger.ChangeBooking{ID: id, Actor: auth.Caller(ctx).Subject, Step: step}
		if err := w.store.Ledger.Submit(ctx, command); err != nil {
			return nil, err
		}
		return command.Result, nil
	}, respond)
}
