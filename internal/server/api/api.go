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
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/admission"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Node is what the services work with.
type Node struct {
	*gateway.Gateway
	Fleet      *fleet.Fleet
	Replicator *replication.Replicator
	Mover      *ownership.Mover
	Cuts       *link.Cuts
	Metrics    *telemetry.Metrics
	Health     *health.Monitor
	Reads      admission.Gate

	// TakesCards reports whether a city has a payment provider.
	TakesCards        func(city string) bool
	HoldMarginPercent int64
	LogRetention      time.Duration
}

// Register adds the public services to a server.
func (n *Node) Register(s grpc.ServiceRegistrar) {
	onecabv1.RegisterBookingServiceServer(s, bookingService{Node: n})
	onecabv1.RegisterDriverServiceServer(s, driverService{Node: n})
	onecabv1.RegisterEventServiceServer(s, eventService{Node: n})
	onecabv1.RegisterAdminServiceServer(s, adminService{Node: n})
}

// RegisterForPeers adds the peer protocol, and the public services for forwards.
func (n *Node) RegisterForPeers(s grpc.ServiceRegistrar) {
	n.Register(s)
	peerv1.RegisterPeerServiceServer(s, peerService{Node: n})
	peerv1.RegisterFleetServiceServer(s, fleetService{Node: n})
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

// explainMissing turns ledger.ErrNotFound into BOOKING_NOT_FOUND, which says
// whether a region that has not healed may still hold the booking.
func (n *Node) explainMissing(ctx context.Context, id booking.ID, err error) error {
	if !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	state, err := n.Store.State(ctx)
	if err != nil {
		return err
	}
	for _, split := range state.Splits {
		if split.City == id.City {
			message := "there is no booking " + id.String() + " here, but " + split.Former + " has not healed and may hold it"
			return apierror.New(apierror.BookingNotFound, message, "mayExist", "true", "unhealedRegion", split.Former)
		}
	}
	return noSuchBooking(id.String())
}

func noSuchBooking(id string) error {
	return apierror.New(apierror.BookingNotFound, "there is no booking "+id, "mayExist", "false")
}
