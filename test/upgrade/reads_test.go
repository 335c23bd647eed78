package upgrade_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// snapshot is what the release answered about the parked rides.
type snapshot struct {
	histories map[string]*onecabv1.GetBookingHistoryResponse
	conflicts []*onecabv1.Conflict
	// pages are the requests of one list, each with its page token, and their answers.
	pages []page
}

type page struct {
	request  *onecabv1.ListBookingsRequest
	bookings []*onecabv1.Booking
}

func (c *deployment) takeSnapshot() snapshot {
	s := snapshot{histories: map[string]*onecabv1.GetBookingHistoryResponse{}}
	states, payments := map[booking.State]bool{}, map[booking.PaymentState]bool{}
	for _, r := range c.parked {
		b := c.In(europe).Await(r.id, func(b *onecabv1.Booking) bool {
			switch b.GetPayment().GetState() {
			case booking.HoldRequested:
				return strings.HasSuffix(b.GetRiderId(), "awaits its hold")
			case booking.Held:
				return b.GetState() != booking.Completed && b.GetState() != booking.Cancelled
			default:
				return true
			}
		})
		states[b.GetState()], payments[b.GetPayment().GetState()] = true, true
		s.histories[r.id] = c.history(europe, r.id)
	}
	require.Len(c.t, states, 7, "rides in every state")
	require.Len(c.t, payments, 6, "payments in every state")
	c.AwaitAgreement()

	s.conflicts = c.conflicts(europe)
	require.Len(c.t, s.conflicts, 5)
	for request := (&onecabv1.ListBookingsRequest{EndTime: timestamppb.Now(), PageSize: 10}); ; request = proto.CloneOf(request) {
		res, err := c.At(europe).ListBookings(tc.Context(c.t), request)
		require.NoError(c.t, err)
		s.pages = append(s.pages, page{proto.CloneOf(request), res.GetBookings()})
		if request.PageToken = res.GetNextPageToken(); request.GetPageToken() == "" {
			require.Greater(c.t, len(s.pages), 1)
			return s
		}
	}
}

func (c *deployment) history(region, id string) *onecabv1.GetBookingHistoryResponse {
	res, err := c.At(region).GetBookingHistory(tc.Context(c.t), &onecabv1.GetBookingHistoryRequest{BookingId: id})
	require.NoError(c.t, err)
	for _, change := range res.GetChanges() {
		change.Description = "" // it is not stored, and a release may word it better
	}
	return res
}

// conflicts lists the verdicts of the split that the release healed.
func (c *deployment) conflicts(region string) []*onecabv1.Conflict {
	res, err := c.At(region).ListConflicts(tc.Context(c.t), &onecabv1.ListConflictsRequest{CityId: "bom"})
	require.NoError(c.t, err)
	return res.GetConflicts()
}

// requireUnchanged asks some regions what the snapshot asked. Lists come from each one's own copy.
func (c *deployment) requireUnchanged(s snapshot, regions ...string) {
	c.t.Helper()
	for id, history := range s.histories {
		require.Equal(c.t, text(history), text(c.history(regions[0], id)))
	}
	for _, region := range regions {
		require.Equal(c.t, text(s.conflicts...), text(c.conflicts(region)...), region)
		for _, p := range s.pages {
			res, err := c.At(region).ListBookings(tc.Context(c.t), p.request)
			require.NoError(c.t, err)
			require.Equal(c.t, text(p.bookings...), text(res.GetBookings()...), region)
		}
	}
}

// text prints messages so that a failure shows the lines that differ.
func text[M proto.Message](messages ...M) string {
	var all strings.Builder
	for _, m := range messages {
		all.WriteString(prototext.Format(m))
	}
	return all.String()
}

// readers follow each region's events, and go on from their cursors when a node restarts.
type readers struct {
	c      *deployment
	mu     sync.Mutex
	events map[string][]*onecabv1.WatchEventsResponse
}

func (c *deployment) followEvents() *readers {
	r := &readers{c: c, events: map[string][]*onecabv1.WatchEventsResponse{}}
	var following sync.WaitGroup
	c.t.Cleanup(following.Wait)
	for _, region := range c.Names {
		following.Go(func() { r.follow(c.t.Context(), region) })
	}
	return r
}

func (r *readers) follow(ctx context.Context, region string) {
	for cursor := ""; wake.Sleep(ctx, 50*time.Millisecond) == nil; {
		stream, err := r.c.Node(region).WatchEvents(ctx, &onecabv1.WatchEventsRequest{Cursor: cursor})
		for err == nil {
			var event *onecabv1.WatchEventsResponse
			if event, err = stream.Recv(); err == nil {
				cursor = event.GetCursor()
				r.mu.Lock()
				r.events[region] = append(r.events[region], event)
				r.mu.Unlock()
			}
		}
	}
}

// requireEveryEventOnce compares what the readers got, first from the release and then
// from this build, with what this build sends from the start of each log.
func (r *readers) requireEveryEventOnce() {
	t := r.c.t
	for region, city := range cities {
		last := r.c.In(region).Book(city, "the last in "+city, "key").GetId()
		isLast := func(e *onecabv1.WatchEventsResponse) bool { return e.GetBooking().GetId() == last }

		var all, followed []*onecabv1.WatchEventsResponse
		stream, err := r.c.At(region).WatchEvents(tc.Context(t), &onecabv1.WatchEventsRequest{})
		require.NoError(t, err)
		tc.Until(t, stream, func(e *onecabv1.WatchEventsResponse) bool {
			all = append(all, e)
			return isLast(e)
		})
		tc.Await(t, func(t *assert.CollectT) {
			r.mu.Lock()
			defer r.mu.Unlock()
			followed = r.events[region][:slices.IndexFunc(r.events[region], isLast)+1]
			require.NotEmpty(t, followed, "the reader of %s has not reached the last event", region)
		})
		require.Len(t, followed, len(all), region)
		for i := range all {
			require.True(t, proto.Equal(followed[i], all[i]), "event %d of %s was\n%v\nand is\n%v", i, region, followed[i], all[i])
		}
	}
}
