package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/server/readlimit"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// KeyHeader may carry BookRide's idempotency key.
const KeyHeader = "idempotency-key"

type bookingService struct {
	onecabv1.UnimplementedBookingServiceServer

	gateway           *gateway.Gateway
	cities            *directory
	replica           *replica
	writer            *writer
	reads             *readlimit.Limiter
	store             *store.Store
	fleet             *fleet.Fleet
	metrics           *telemetry.Metrics
	takesCards        func(city string) bool
	holdMarginPercent int64
}

func (s *bookingService) BookRide(ctx context.Context, req *onecabv1.BookRideRequest) (res *onecabv1.BookRideResponse, err error) {
	var cityID string
	defer func() {
		err = Translate(ctx, err)
		s.countBooking(ctx, cityID, res, err)
	}()
	if err := CheckBooking(ctx, req); err != nil {
		return nil, err
	}
	city, err := s.cities.locate("pickup", req.GetPickup())
	if err == nil {
		cityID = city.ID
		res, err = s.route(ctx, cityID, req)
	}
	if err != nil {
		res, err = s.replayRefused(ctx, req, Translate(ctx, err))
		cityID = cmp.Or(res.GetBooking().GetCityId(), cityID)
	}
	return res, err
}

func (s *bookingService) route(ctx context.Context, city string, req *onecabv1.BookRideRequest) (*onecabv1.BookRideResponse, error) {
	order := booking.NewOrder(city, req, s.holdMarginPercent)
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.BookRideResponse]{
		City: city, Request: req, OnPartition: req.GetOnPartition(),
		Serve:    func(ctx context.Context) (*onecabv1.BookRideResponse, error) { return s.book(ctx, order) },
		FromCopy: func(ctx context.Context) (*onecabv1.BookRideResponse, error) { return s.replayFromCopy(ctx, order) },
	})
}

// CheckBooking checks a request, and gives it its key from the header if need be.
func CheckBooking(ctx context.Context, req *onecabv1.BookRideRequest) error {
	var c check
	for _, header := range metadata.ValueFromIncomingContext(ctx, KeyHeader) {
		key := unquote(header)
		if req.IdempotencyKey = cmp.Or(req.GetIdempotencyKey(), key); req.GetIdempotencyKey() != key && req.GetIdempotencyKey() != header {
			c.fail("idempotencyKey", "differs from the Idempotency-Key header")
		}
	}
	c.name("riderId", req.GetRiderId(), maxID)
	c.key("idempotencyKey", req.GetIdempotencyKey())
	c.point("pickup", req.GetPickup(), 90)
	c.point("dropoff", req.GetDropoff(), 90)
	c.vehicleType(&req.VehicleType)
	c.money("estimatedFare", req.GetEstimatedFare())
	c.card(req.GetCard(), req.GetEstimatedFare())
	c.metadata(req.GetMetadata())
	c.onPartition(req.GetOnPartition())
	return c.err()
}

var unescape = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// unquote reads a key bare, as Stripe has it, or quoted, as the IETF's draft does.
func unquote(header string) string {
	if last := len(header) - 1; last > 0 && header[0] == '"' && header[last] == '"' {
		return unescape.Replace(header[1:last])
	}
	return header
}

func (s *bookingService) book(ctx context.Context, order booking.Order) (*onecabv1.BookRideResponse, error) {
	if order.Request.GetCard() != nil && !s.takesCards(order.ID.City) {
		return nil, apierror.Invalid(apierror.Violation{Field: "card", Problem: "cannot be taken: " + order.ID.City + " has no payment provider in " + s.store.Region()})
	}
	order.Trace = telemetry.Parent(ctx)
	c := &ledger.Book{Order: order, Actor: auth.Caller(ctx).Subject}
	err := s.store.Ledger.Submit(ctx, c)
	// A booking in another region may have ended a moment ago. Only this refusal,
	// never a success, pays for the round trip that finds out.
	if busy, ok := errors.AsType[*booking.RiderBusyError](err); ok {
		if owner := s.cities.tenures()[busy.Active.City].Owner; owner != s.store.Region() && s.replica.catchUpWith(ctx, owner) {
			err = s.store.Ledger.Submit(ctx, c)
		}
	}
	if err != nil {
		return nil, err
	}
	return &onecabv1.BookRideResponse{Booking: c.Result.View(), Replayed: c.Replayed}, nil
}

// countBooking counts a call in each region that it passes through.
func (s *bookingService) countBooking(ctx context.Context, city string, res *onecabv1.BookRideResponse, err error) {
	role, outcome := telemetry.Secondary, "booked"
	if city == "" {
		role = telemetry.NoCity
	} else if s.cities.owns(city) {
		role = telemetry.Owner
	}
	switch {
	case status.Code(err) == codes.DeadlineExceeded:
		outcome = "deadline_exceeded"
	case err != nil:
		outcome = strings.ToLower(cmp.Or(string(apierror.ReasonOf(err)), status.Code(err).String()))
	case res.GetStale():
		outcome = "stale"
	case res.GetReplayed():
		outcome = "replayed"
	}
	s.metrics.Booked(ctx, city, role, outcome)
}
