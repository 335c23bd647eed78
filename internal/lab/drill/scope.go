package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/internal/wire/paging"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// clockSkew is how far behind ours a region's clock may be.
const clockSkew = time.Minute

// scope is all that a run may have touched: enough to find it, and to put it back.
type scope struct {
	File   cluster.File
	Plan   plan.Plan
	Run    string
	Began  time.Time
	Owners map[string]string

	cluster *cluster.Cluster
}

// restoreLinks ends the faults of the links that the plan names.
func (s scope) restoreLinks(ctx context.Context) (err error) {
	restored := map[[2]string]bool{}
	for _, step := range s.Plan.Timeline {
		for _, link := range step.Links(s.cluster.Names) {
			if !restored[link] {
				_, failed := s.cluster.Tell(ctx, cluster.Cut{From: link[0], To: link[1]})
				restored[link], err = true, errors.Join(err, failed)
			}
		}
	}
	return err
}

// returnCity hands the plan's city back to the region that had it.
func (s scope) returnCity(ctx context.Context) error {
	if !s.Plan.Has(plan.Action.Moves) {
		return nil
	}
	id, home := s.Plan.City, s.Owners[s.Plan.City]
	err := retry(ctx, func(ctx context.Context) error {
		// Home itself may not have heard yet that it lost the city.
		cities, err := s.cluster.Cities(ctx)
		for _, city := range cities {
			if city.GetId() == id && city.GetOwnerRegion() != home {
				_, err = s.cluster.At(city.GetOwnerRegion()).MoveCity(ctx, &onecabv1.MoveCityRequest{CityId: id, ToRegion: home})
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s is not back where it was; run onecab city move %s --to %s: %w", id, id, home, err)
	}
	return nil
}

func (s scope) made(b *onecabv1.Booking) bool { return strings.HasPrefix(b.GetVehicleType(), s.Run) }

// bookings lists the run's bookings as one region has them.
func (s scope) bookings(ctx context.Context, region string) (all []*onecabv1.Booking, err error) {
	for _, city := range slices.Sorted(maps.Keys(s.Owners)) {
		_, err := paging.Walk(func(token string) (*onecabv1.ListBookingsResponse, error) {
			return s.cluster.At(region).ListBookings(ctx, &onecabv1.ListBookingsRequest{
				CityId: city, StartTime: timestamppb.New(s.Began.Add(-clockSkew)), PageSize: paging.Size, PageToken: token,
			})
		}, func(page *onecabv1.ListBookingsResponse) bool {
			for _, b := range page.GetBookings() {
				if s.made(b) {
					all = append(all, b)
				}
			}
			return true
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// endRides cancels or completes the bookings that are still open. If there were any, its error
// names one even when all went well, so that the caller checks again.
func (s scope) endRides(ctx context.Context, region string, bookings []*onecabv1.Booking) error {
	var failed, open error
	for _, b := range bookings {
		var err error
		switch state := history.BookingOf(b).State; {
		case state.Ended():
			continue
		case state == history.InTrip || state == history.UnderReview:
			_, err = s.cluster.At(region).CloseReview(ctx, &onecabv1.CloseReviewRequest{BookingId: b.GetId(), State: onecabv1.BookingState_BOOKING_STATE_COMPLETED})
		default:
			_, err = s.cluster.At(region).CancelBooking(ctx, &onecabv1.CancelBookingRequest{BookingId: b.GetId(), Note: history.SweepNote})
		}
		if open = fmt.Errorf("%s was still open", b.GetId()); err != nil {
			failed = fmt.Errorf("%s could not be ended: %w", b.GetId(), err)
		}
	}
	return cmp.Or(failed, open)
}

// closeConflicts returns the run's conflicts, oldest first, and closes those that
// would otherwise call for an operator.
func (s scope) closeConflicts(ctx context.Context) (all []*onecabv1.Conflict, err error) {
	unreachable, err := paging.Walk(func(token string) (*onecabv1.ListConflictsResponse, error) {
		return s.cluster.Any().ListConflicts(ctx, &onecabv1.ListConflictsRequest{PageSize: paging.Size, PageToken: token})
	}, func(page *onecabv1.ListConflictsResponse) bool {
		for _, c := range page.GetConflicts() {
			if s.made(c.GetLoser()) {
				all = append(all, c)
			} else if c.GetDecideTime().AsTime().Before(s.Began.Add(-clockSkew)) {
				return false
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(all)
	for _, c := range all {
		if c.GetNeedsOperator() && err == nil {
			_, err = s.cluster.Any().CloseConflict(ctx, &onecabv1.CloseConflictRequest{ConflictId: c.GetId(), Note: "made by " + s.Run})
		}
	}
	if err == nil && len(unreachable) > 0 { // the checker would take a missing verdict for a fault
		err = fmt.Errorf("the verdicts of %s cannot be read", unreachable[0])
	}
	return all, err
}
