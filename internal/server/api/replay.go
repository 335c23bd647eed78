package api

import (
	"cmp"
	"context"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// replayRefused answers a retry whose request could not be booked today, because a
// border or a setting has changed since. For any other it returns the refusal. The key
// is looked up only after a refusal, so that ordinary bookings cost no extra read.
func (s *bookingService) replayRefused(ctx context.Context, req *onecabv1.BookRideRequest, refusal error) (*onecabv1.BookRideResponse, error) {
	reason := apierror.ReasonOf(refusal)
	switch reason {
	case apierror.OutsideServiceArea:
		s.replica.catchUp(ctx, "") // a region with other borders may have booked it a moment ago
	case apierror.IdempotencyKeyReused, apierror.InvalidRequest, apierror.NotOwner:
	default:
		return nil, refusal
	}
	b, err := s.original(ctx, req)
	if b == nil && reason == apierror.NotOwner { // the sender must hear who the owner is
		return nil, refusal
	} else if b == nil {
		return nil, cmp.Or(err, refusal)
	}
	stale := len(s.replica.catchUp(ctx, b.ID.City)) > 0
	latest, err := s.store.Bookings.Entry(ctx, b.ID)
	if err != nil {
		return nil, err
	}
	return &onecabv1.BookRideResponse{Booking: latest.Booking.View(), Replayed: true, Stale: stale}, nil
}

// original returns the booking that a request made before, in whichever city. It
// returns nil if the key is new, and booking.ErrKeyReused if it was another request's.
func (s *bookingService) original(ctx context.Context, req *onecabv1.BookRideRequest) (b *booking.Booking, err error) {
	order := booking.NewOrder("", req, s.holdMarginPercent)
	known, err := s.store.Bookings.UnderKey(ctx, order.ID.Digest)
	for _, e := range known {
		order.ID = e.Booking.ID
		if b, err = ledger.Replay(order, known); b != nil {
			break
		}
	}
	return b, err
}

// replayFromCopy answers a retry while the owner of its pickup's city is unreachable.
func (s *bookingService) replayFromCopy(ctx context.Context, order booking.Order) (*onecabv1.BookRideResponse, error) {
	known, err := s.store.Bookings.UnderKey(ctx, order.ID.Digest)
	if err != nil {
		return nil, gateway.ErrNoCopy
	}
	b, err := ledger.Replay(order, known)
	if b == nil {
		return nil, cmp.Or(err, gateway.ErrNoCopy)
	}
	return &onecabv1.BookRideResponse{Booking: b.View(), Replayed: true, Stale: true}, nil
}
