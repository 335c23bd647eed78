package reconcile

import (
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/store"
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

// account is a split, with the bookings that each side wrote during it.
type account struct {
	split         ledger.Split
	former, taker map[booking.Digest]bool
}

// Receipts accounts for some of the region's failovers, each of another city. They
// are read from the logs, so keeping them costs the write path nothing.
func Receipts(ctx context.Context, s *store.Store, splits []ledger.Split) ([]*onecabv1.Receipt, error) {
	accounts := map[string]account{}
	for _, split := range splits {
		accounts[split.City] = account{split, map[booking.Digest]bool{}, map[booking.Digest]bool{}}
		unlogged, err := s.History.UnloggedWrites(ctx, split)
		if err != nil {
			return nil, err
		}
		for _, id := range unlogged {
			accounts[split.City].former[id.Digest] = true
		}
	}
	err := s.History.EachRecord(ctx, splits, func(region string, payload []byte, cities []string) {
		for _, b := range ledger.ReadNews(payload).Versions {
			if slices.Contains(cities, b.ID.City) {
				accounts[b.ID.City].enter(region, b)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	receipts := make([]*onecabv1.Receipt, len(splits))
	for i, split := range splits {
		if receipts[i], err = accounts[split.City].receipt(ctx, s); err != nil {
			return nil, err
		}
	}
	return receipts, nil
}

// enter takes note of a version in a region's log.
func (a account) enter(region string, b *booking.Booking) {
	switch {
	case region == a.split.Former && b.Change.Epoch < a.split.Epoch:
		a.former[b.ID.Digest] = true
	case region == a.split.Taker && b.Change.Epoch >= a.split.Epoch && b.Change.Actor != ledger.Reconciler:
		a.taker[b.ID.Digest] = true
	}
}

// receipt adds what has become of the bookings.
func (a account) receipt(ctx context.Context, s *store.Store) (*onecabv1.Receipt, error) {
	split, former, taker := a.split, a.former, a.taker
	receipt := &onecabv1.Receipt{
		CityId: split.City, Epoch: int32(split.Epoch), FormerRegion: split.Former, TakingRegion: split.Taker,
		FailoverTime: timestamppb.New(split.Began), Outcomes: map[string]onecabv1.ConflictOutcome{},
		FormerWrote: int32(len(former)), TakerWrote: int32(len(taker)),
	}
	if !split.Healed.IsZero() {
		receipt.HealTime = timestamppb.New(split.Healed)
	}
	census, err := s.Queues.Census(ctx, split.City)
	if err != nil {
		return nil, err
	}
	receipt.Unjudged = census.Unsettled

	gravest := map[booking.Digest]int{}
	for digest := range former {
		gravest[digest] = 0
	}
	for digest := range taker {
		gravest[digest] = 0
	}
	err = s.Conflicts.Each(ctx, store.ConflictFilter{City: split.City, From: split.Began}, func(c *onecabv1.Conflict) error {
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
