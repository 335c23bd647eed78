package reconcile

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const maxListed = 10_000

// gravity orders outcomes from the mildest.
var gravity = []onecabv1.ConflictOutcome{
	onecabv1.ConflictOutcome_CONFLICT_OUTCOME_UNSPECIFIED,
	onecabv1.ConflictOutcome_CONFLICT_OUTCOME_MERGED,
	onecabv1.ConflictOutcome_CONFLICT_OUTCOME_REMATCHED,
	onecabv1.ConflictOutcome_CONFLICT_OUTCOME_CANCELLED,
	onecabv1.ConflictOutcome_CONFLICT_OUTCOME_UNDER_REVIEW,
}

// Receipt accounts for one of the region's failovers. It is read from the logs,
// so keeping it costs the write path nothing.
func Receipt(ctx context.Context, s *store.Store, split ledger.Split) (*onecabv1.Receipt, error) {
	receipt := &onecabv1.Receipt{
		CityId: split.City, Epoch: int32(split.Epoch), FormerRegion: split.Former, TakingRegion: split.Taker,
		FailoverTime: timestamppb.New(split.Began), Outcomes: map[string]onecabv1.ConflictOutcome{},
	}
	if !split.Healed.IsZero() {
		receipt.HealTime = timestamppb.New(split.Healed)
	}
	census, err := s.Census(ctx, split.City)
	if err != nil {
		return nil, err
	}
	receipt.Unjudged = census.Unsettled

	former, taker := map[booking.Digest]bool{}, map[booking.Digest]bool{}
	err = s.EachRecord(ctx, split.Began, cmp.Or(split.Healed, store.EndOfTime), func(r ledger.Record) {
		for _, b := range ledger.ReadNews(r.Payload).Versions {
			switch {
			case b.ID.City != split.City:
			case r.Region == split.Former && b.Change.Epoch < split.Epoch:
				former[b.ID.Digest] = true
			case r.Region == split.Taker && b.Change.Epoch >= split.Epoch && b.Change.Actor != ledger.Reconciler:
				taker[b.ID.Digest] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	receipt.FormerWrote, receipt.TakerWrote = int32(len(former)), int32(len(taker))

	gravest := map[booking.Digest]int{}
	for digest := range former {
		gravest[digest] = 0
	}
	for digest := range taker {
		gravest[digest] = 0
	}
	err = s.EachConflict(ctx, store.ConflictFilter{City: split.City, From: split.Began}, func(c *onecabv1.Conflict) error {
		if id, _ := booking.ParseID(c.GetLoser().GetId()); former[id.Digest] || taker[id.Digest] {
			gravest[id.Digest] = max(gravest[id.Digest], slices.Index(gravity, c.GetOutcome()))
		}
		return nil
	})
	counts := []*int32{&receipt.Kept, &receipt.Merged, &receipt.Rematched, &receipt.Cancelled, &receipt.UnderReview}
	for digest, rank := range gravest {
		if *counts[rank]++; rank > 0 && len(receipt.GetOutcomes()) < maxListed {
			receipt.Outcomes[booking.ID{City: split.City, Digest: digest}.String()] = gravity[rank]
		}
	}
	return receipt, err
}
