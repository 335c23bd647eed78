package drill

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// region has one open ride, and refuses to cancel it a number of times.
type region struct {
	onecabv1.UnimplementedBookingServiceServer
	onecabv1.UnimplementedAdminServiceServer
	refusals  atomic.Int32
	cancelled atomic.Bool
}

func (r *region) ListBookings(context.Context, *onecabv1.ListBookingsRequest) (*onecabv1.ListBookingsResponse, error) {
	b := &onecabv1.Booking{Id: "bom-1", State: onecabv1.BookingState_BOOKING_STATE_MATCHING}
	if r.cancelled.Load() {
		b.State = onecabv1.BookingState_BOOKING_STATE_CANCELLED
	}
	return &onecabv1.ListBookingsResponse{Bookings: []*onecabv1.Booking{b}}, nil
}

func (r *region) CancelBooking(context.Context, *onecabv1.CancelBookingRequest) (*onecabv1.CancelBookingResponse, error) {
	if r.refusals.Add(-1) >= 0 {
		return nil, status.Error(codes.FailedPrecondition, "not now")
	}
	r.cancelled.Store(true)
	return &onecabv1.CancelBookingResponse{}, nil
}

func (*region) ListConflicts(context.Context, *onecabv1.ListConflictsRequest) (*onecabv1.ListConflictsResponse, error) {
	return &onecabv1.ListConflictsResponse{}, nil
}

// runRefusedOnce is a run whose first attempt to end its open ride fails.
func runRefusedOnce(t *testing.T) *run {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, india := grpc.NewServer(), &region{}
	india.refusals.Store(1)
	onecabv1.RegisterBookingServiceServer(server, india)
	onecabv1.RegisterAdminServiceServer(server, india)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	c, err := cluster.New(cluster.File{Regions: map[string]cluster.Region{"india": {GRPC: listener.Addr().String()}}, Tokens: cluster.Tokens{Admin: "admin"}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return &run{History: &history.History{}, scope: scope{Owners: map[string]string{"bom": "india"}, cluster: c}}
}

func TestAHealthyClusterIsGivenTimeToSettle(t *testing.T) {
	r := runRefusedOnce(t)
	r.collect(t.Context())
	assert.Empty(t, r.Problems)
	assert.Equal(t, []history.Booking{{ID: "bom-1", State: history.Cancelled}}, r.Stored["india"])
}

func TestWhatDidNotSettleIsOnRecord(t *testing.T) {
	r := runRefusedOnce(t)
	r.trouble = "india is behind a peer" // so there is no second look
	r.collect(t.Context())
	require.Len(t, r.Problems, 1)
	assert.Regexp(t, "have not settled: bom-1 could not be ended: .*not now", r.Problems[0])
}
