// Package api implements the gRPC services. A method checks its request, says
// where it belongs and what to do there, and leaves the routing to the gateway.
package api

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/server/readlimit"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Parts are the parts of a node that New deals out to the services.
type Parts struct {
	Topology   *topology.Topology
	Gateway    *gateway.Gateway
	Store      *store.Store
	Fleet      *fleet.Fleet
	Hub        *wake.Hub
	Mesh       *peer.Mesh
	Replicator *replication.Replicator
	Mover      *ownership.Mover
	Cuts       *link.Cuts
	Metrics    *telemetry.Metrics
	Health     *health.Monitor

	// TakesCards reports whether a city has a payment provider.
	TakesCards        func(city string) bool
	HoldMarginPercent int64
	LogRetention      time.Duration
}

// Services are one node's gRPC services.
type Services struct {
	booking *bookingService
	driver  *driverService
	event   *eventService
	admin   *adminService
	fleet   *fleetService
}

// New builds the services.
func New(p Parts) *Services {
	reads := &readlimit.Limiter{}
	cities := &directory{region: p.Store.Region(), topology: p.Topology, tenures: p.Mesh.Tenures}
	replica := &replica{cities: cities, store: p.Store, mesh: p.Mesh, replicator: p.Replicator, reads: reads}
	writer := &writer{gateway: p.Gateway, replica: replica, store: p.Store}
	return &Services{
		booking: &bookingService{
			gateway: p.Gateway, cities: cities, replica: replica, writer: writer, reads: reads,
			store: p.Store, fleet: p.Fleet, metrics: p.Metrics, takesCards: p.TakesCards, holdMarginPercent: p.HoldMarginPercent,
		},
		driver: &driverService{
			gateway: p.Gateway, cities: cities, writer: writer,
			store: p.Store, fleet: p.Fleet, hub: p.Hub, metrics: p.Metrics,
		},
		event: &eventService{store: p.Store, hub: p.Hub, reads: reads},
		admin: &adminService{
			gateway: p.Gateway, cities: cities, replica: replica, writer: writer, reads: reads,
			store: p.Store, fleet: p.Fleet, mesh: p.Mesh, mover: p.Mover, cuts: p.Cuts,
			health: p.Health, metrics: p.Metrics, logRetention: p.LogRetention,
		},
		fleet: &fleetService{cities: cities, store: p.Store, fleet: p.Fleet},
	}
}

// Register adds the public services to a server.
func (s *Services) Register(server grpc.ServiceRegistrar) {
	onecabv1.RegisterBookingServiceServer(server, s.booking)
	onecabv1.RegisterDriverServiceServer(server, s.driver)
	onecabv1.RegisterEventServiceServer(server, s.event)
	onecabv1.RegisterAdminServiceServer(server, s.admin)
}

// RegisterForPeers adds the peer protocol, and the public services for forwards.
func (s *Services) RegisterForPeers(server grpc.ServiceRegistrar) {
	s.Register(server)
	peerv1.RegisterFleetServiceServer(server, s.fleet)
}

// Status describes the region, with its database's counts if they come before ctx ends.
func (s *Services) Status(ctx context.Context) *onecabv1.GetStatusResponse {
	return s.admin.status(ctx)
}

// Translate turns any error of a method into what its caller sees.
func Translate(ctx context.Context, err error) error {
	if _, isStatus := err.(interface{ GRPCStatus() *status.Status }); isStatus || err == nil {
		return err
	}
	if e, ok := errors.AsType[*booking.RiderBusyError](err); ok {
		return apierror.New(apierror.RiderHasActiveBooking, e.Error(), apierror.ActiveBooking, e.Active.String())
	}
	if e, ok := errors.AsType[*booking.TransitionError](err); ok {
		return apierror.New(apierror.InvalidTransition, e.Error(), "state", e.State.String())
	}
	if e, ok := errors.AsType[*booking.OfferError](err); ok {
		return apierror.New(apierror.OfferNotCurrent, e.Error(), "state", e.State.String())
	}
	if e, ok := errors.AsType[*booking.AmountError](err); ok {
		return apierror.Invalid(apierror.Violation{Field: e.Field, Problem: e.Error()})
	}
	if e, ok := errors.AsType[*ownership.RefusedError](err); ok {
		return apierror.New(apierror.OperationRefused, e.Error())
	}
	switch {
	case errors.Is(err, booking.ErrKeyReused):
		return apierror.New(apierror.IdempotencyKeyReused, err.Error())
	case errors.Is(err, batch.ErrFull):
		return apierror.New(apierror.Overloaded, "the node has more calls waiting than it can take")
	case errors.Is(err, store.ErrOutcomeUnknown):
		return apierror.New(apierror.OutcomeUnknown, store.ErrOutcomeUnknown.Error()+"; repeating the call, with the same key, is safe")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return status.Error(codes.DeadlineExceeded, "the deadline passed; repeating the call is safe")
	case ctx.Err() != nil:
		return status.Error(codes.Canceled, "the call was cancelled")
	case errors.Is(err, batch.ErrStopped), errors.Is(err, peer.ErrNotReady):
		return apierror.New(apierror.Unavailable, err.Error())
	}
	// The cause may name hosts and users of the region's servers, so it stays in the log.
	method, _ := grpc.Method(ctx)
	logRarely.Do(func() { slog.ErrorContext(ctx, "call failed", "method", method, "error", err) })
	return apierror.New(apierror.Unavailable, "the region's PostgreSQL or Redis failed; the node's log has the cause")
}

// logRarely keeps an outage from writing a line for every call.
var logRarely = rate.Sometimes{Interval: time.Second}
