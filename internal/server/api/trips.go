package api

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

type driverService struct {
	onecabv1.UnimplementedDriverServiceServer

	gateway *gateway.Gateway
	cities  *directory
	writer  *writer
	store   *store.Store
	fleet   *fleet.Fleet
	hub     *wake.Hub
	metrics *telemetry.Metrics
}

func checkDriver(req interface{ GetDriverId() string }) *check {
	var c check
	c.name("driverId", req.GetDriverId(), maxID)
	if answer, ok := req.(interface{ GetOfferId() string }); ok {
		c.name("offerId", answer.GetOfferId(), maxID)
	}
	return &c
}

func (s *driverService) AcceptOffer(ctx context.Context, req *onecabv1.AcceptOfferRequest) (*onecabv1.AcceptOfferResponse, error) {
	return write(ctx, s.writer, checkDriver(req), req,
		func(ctx context.Context, id booking.ID) (*booking.Booking, error) {
			began := s.store.Now().Truncate(time.Microsecond) // a repeat returns an older change
			c := &ledger.Accept{ID: id, Actor: auth.Caller(ctx).Subject, Driver: req.GetDriverId(), OfferID: req.GetOfferId()}
			if err := s.store.Ledger.Submit(ctx, c); err != nil {
				return nil, err
			}
			if waited, first := firstMatch(c.Result); first && c.Result.Change.Time.Compare(began) >= 0 {
				s.metrics.Matched(ctx, id.City, waited)
			}
			return c.Result, nil
		},
		func(b *booking.Booking) *onecabv1.AcceptOfferResponse {
			return &onecabv1.AcceptOfferResponse{Booking: b.ViewFor(req.GetDriverId())}
		})
}

// firstMatch returns how long b waited, if it has just got its first driver.
func firstMatch(b *booking.Booking) (waited time.Duration, ok bool) {
	return b.Change.Time.Sub(b.Created), b.Change.Kind == booking.ChangeAssigned && len(b.Releases()) == 0
}

func (s *driverService) DeclineOffer(ctx context.Context, req *onecabv1.DeclineOfferRequest) (*onecabv1.DeclineOfferResponse, error) {
	return change(ctx, s.writer, checkDriver(req), req, ledger.Decline(req.GetDriverId(), req.GetOfferId()),
		func(b *booking.Booking) *onecabv1.DeclineOfferResponse {
			return &onecabv1.DeclineOfferResponse{Booking: b.ViewFor(req.GetDriverId())}
		})
}

func (s *driverService) Arrive(ctx context.Context, req *onecabv1.ArriveRequest) (*onecabv1.ArriveResponse, error) {
	return change(ctx, s.writer, checkDriver(req), req, ledger.Arrive(req.GetDriverId()),
		func(b *booking.Booking) *onecabv1.ArriveResponse {
			return &onecabv1.ArriveResponse{Booking: b.ViewFor(req.GetDriverId())}
		})
}

func (s *driverService) StartTrip(ctx context.Context, req *onecabv1.StartTripRequest) (*onecabv1.StartTripResponse, error) {
	return change(ctx, s.writer, checkDriver(req), req, ledger.Start(req.GetDriverId()),
		func(b *booking.Booking) *onecabv1.StartTripResponse {
			return &onecabv1.StartTripResponse{Booking: b.ViewFor(req.GetDriverId())}
		})
}

func (s *driverService) CompleteTrip(ctx context.Context, req *onecabv1.CompleteTripRequest) (*onecabv1.CompleteTripResponse, error) {
	c := checkDriver(req)
	c.money("finalFare", req.GetFinalFare())
	return change(ctx, s.writer, c, req, ledger.Complete(req.GetDriverId(), req.GetFinalFare()),
		func(b *booking.Booking) *onecabv1.CompleteTripResponse {
			return &onecabv1.CompleteTripResponse{Booking: b.ViewFor(req.GetDriverId())}
		})
}

func (s *driverService) UnassignDriver(ctx context.Context, req *onecabv1.UnassignDriverRequest) (*onecabv1.UnassignDriverResponse, error) {
	return change(ctx, s.writer, checkDriver(req), req, ledger.Unassign(req.GetDriverId()),
		func(b *booking.Booking) *onecabv1.UnassignDriverResponse {
			return &onecabv1.UnassignDriverResponse{Booking: b.ViewFor(req.GetDriverId())}
		})
}
