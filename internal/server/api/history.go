package api

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s *bookingService) GetBookingHistory(ctx context.Context, req *onecabv1.GetBookingHistoryRequest) (*onecabv1.GetBookingHistoryResponse, error) {
	id, err := s.replica.bookingID(ctx, &check{}, req.GetBookingId())
	if err != nil {
		return nil, err
	}
	res, err := gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.GetBookingHistoryResponse]{
		City: id.City, Request: req, ReadOnly: true,
		Serve: func(ctx context.Context) (*onecabv1.GetBookingHistoryResponse, error) {
			return s.history(ctx, id, false)
		},
		FromCopy: func(ctx context.Context) (*onecabv1.GetBookingHistoryResponse, error) {
			return s.history(ctx, id, true)
		},
	})
	return res, s.replica.explainMissing(ctx, id, err)
}

func (s *bookingService) history(ctx context.Context, id booking.ID, stale bool) (*onecabv1.GetBookingHistoryResponse, error) {
	done, err := beginRead(ctx, s.reads, defaultPageSize)
	if err != nil {
		return nil, err
	}
	defer done()
	entry, err := s.replica.entry(ctx, id, stale)
	if err != nil {
		return nil, err
	}
	// The present versions are known even when the logs have let them go.
	versions, verdicts := map[string]*booking.Booking{}, map[string]*onecabv1.Conflict{}
	for _, b := range entry.Versions() {
		versions[b.WriteID()] = b
	}
	complete, err := s.store.History.FollowTrail(ctx, entry.Trail, func(r ledger.Record) {
		news := ledger.ReadNews(r.Payload)
		for _, b := range news.Versions {
			if b.ID == id {
				versions[b.WriteID()] = b
			}
		}
		for _, c := range news.Conflicts {
			verdicts[c.GetId()] = c
		}
	})
	res := &onecabv1.GetBookingHistoryResponse{Booking: entry.Booking.View(), Stale: stale}
	for writeID, b := range versions {
		change := &onecabv1.BookingChange{
			Time: timestamppb.New(b.Change.Time), Type: b.Change.Kind, Description: b.Describe(), Actor: b.Change.Actor,
			Epoch: int32(b.Change.Epoch), State: b.State, Revision: b.Revision(), Verdict: verdicts[writeID],
		}
		for _, r := range s.cities.topology.Regions {
			if r.Number == b.Change.Epoch.RegionNumber() {
				change.Region = r.Name
			}
		}
		res.Changes = append(res.Changes, change)
	}
	// By revision, since regions' clocks differ; the two sides of a fork interleave.
	slices.SortFunc(res.Changes, func(a, b *onecabv1.BookingChange) int {
		return cmp.Or(cmp.Compare(a.GetRevision(), b.GetRevision()), a.GetTime().AsTime().Compare(b.GetTime().AsTime()))
	})
	res.Incomplete = !complete || res.GetChanges()[0].GetType() != booking.ChangeBooked
	return res, err
}
