package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/reconcile"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s *adminService) ListConflicts(ctx context.Context, req *onecabv1.ListConflictsRequest) (*onecabv1.ListConflictsResponse, error) {
	var c check
	size, from := c.page(s.cities, req)
	if err := c.err(); err != nil {
		return nil, err
	}
	res := &onecabv1.ListConflictsResponse{UnreachableRegions: s.replica.catchUp(ctx, req.GetCityId())}
	done, err := beginRead(ctx, s.reads, size)
	if err != nil {
		return nil, err
	}
	defer done()
	filter := store.ConflictFilter{City: req.GetCityId(), NeedsOperator: req.GetNeedsOperatorOnly(), Before: from.time, BeforeID: from.id}
	conflicts, err := s.store.Conflicts.List(ctx, filter, size+1)
	res.Conflicts, res.NextPageToken = trim(conflicts, size, func(c *onecabv1.Conflict) bookmark {
		return bookmark{c.GetDecideTime().AsTime(), c.GetId()}
	})
	return res, err
}

func (s *adminService) CloseConflict(ctx context.Context, req *onecabv1.CloseConflictRequest) (*onecabv1.CloseConflictResponse, error) {
	var c check
	c.name("conflictId", req.GetConflictId(), maxID)
	if c.text("note", req.GetNote(), maxNote); c.err() != nil {
		return nil, c.err()
	}
	missing := apierror.New(apierror.NotFound, "there is no conflict "+req.GetConflictId())
	loser, _, _ := strings.Cut(req.GetConflictId(), ".")
	id, err := s.replica.bookingID(ctx, &c, loser)
	if err != nil {
		return nil, missing
	}
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.CloseConflictResponse]{
		City: id.City, Request: req,
		Serve: func(ctx context.Context) (*onecabv1.CloseConflictResponse, error) {
			conflict, err := s.store.Conflicts.Get(ctx, req.GetConflictId())
			if conflict == nil {
				return nil, cmp.Or(err, missing)
			}
			closing := &ledger.CloseConflict{Conflict: conflict, Actor: auth.Caller(ctx).Subject, Note: req.GetNote()}
			if err := s.store.Ledger.Commit(ctx, closing); err != nil {
				return nil, err
			}
			// Of two operators who close it at once, the store keeps the first.
			if conflict, err = s.store.Conflicts.Get(ctx, req.GetConflictId()); err != nil {
				return nil, err
			}
			return &onecabv1.CloseConflictResponse{Conflict: conflict}, checkClosedWith(conflict, req.GetNote())
		},
	})
}

// checkClosedWith refuses a note that was not kept.
func checkClosedWith(c *onecabv1.Conflict, note string) error {
	switch {
	case c.GetCloseNote() == note:
		return nil
	case c.GetCloseTime() == nil:
		return apierror.New(apierror.OperationRefused, "the conflict never needed an operator, and takes no note")
	default:
		return apierror.New(apierror.OperationRefused, c.GetClosedBy()+" has closed the conflict with another note")
	}
}

func (s *adminService) ListReceipts(ctx context.Context, req *onecabv1.ListReceiptsRequest) (*onecabv1.ListReceiptsResponse, error) {
	var c check
	if c.optionalCity(s.cities, req.GetCityId()); c.err() != nil {
		return nil, c.err()
	}
	done, err := beginRead(ctx, s.reads, maxPageSize)
	if err != nil {
		return nil, err
	}
	defer done()
	splits, err := s.store.History.Takeovers(ctx, s.store.Now().Add(-s.logRetention))
	if err != nil {
		return nil, err
	}
	if city := req.GetCityId(); city != "" {
		splits = slices.DeleteFunc(splits, func(split ledger.Split) bool { return split.City != city })
	}
	receipts, err := reconcile.Receipts(ctx, s.store, splits)
	return &onecabv1.ListReceiptsResponse{Receipts: receipts}, err
}

func (s *adminService) ListReviews(ctx context.Context, req *onecabv1.ListReviewsRequest) (*onecabv1.ListReviewsResponse, error) {
	res, err := s.replica.list(ctx, &check{}, req, store.Filter{Scope: store.InReview})
	return &onecabv1.ListReviewsResponse{
		Bookings: res.GetBookings(), NextPageToken: res.GetNextPageToken(), UnreachableRegions: res.GetUnreachableRegions(),
	}, err
}

func (s *adminService) CloseReview(ctx context.Context, req *onecabv1.CloseReviewRequest) (*onecabv1.CloseReviewResponse, error) {
	var c check
	switch state := req.GetState(); {
	case state != booking.Completed && state != booking.Cancelled:
		c.fail("state", "must be %s or %s", booking.Completed, booking.Cancelled)
	case state == booking.Completed && req.GetNote() != "":
		c.fail("note", "is only for %s", booking.Cancelled)
	case state == booking.Cancelled && req.GetFinalFare() != nil:
		c.fail("finalFare", "is only for %s", booking.Completed)
	}
	c.money("finalFare", req.GetFinalFare())
	c.text("note", req.GetNote(), maxNote)
	return change(ctx, s.writer, &c, req, ledger.CloseReview(req.GetState(), req.GetFinalFare(), req.GetNote()),
		func(b *booking.Booking) *onecabv1.CloseReviewResponse {
			return &onecabv1.CloseReviewResponse{Booking: b.View()}
		})
}
