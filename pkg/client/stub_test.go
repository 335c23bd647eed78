package client_test

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// errBroken is what a caller sees of a connection that breaks.
var errBroken = status.Error(codes.Unavailable, "connection reset")

// reply is how a stub answers one call: the revisions that it sends, if the call is
// a stream, and then how it ends.
type reply struct {
	revisions []int32
	stale     bool // of WatchBooking's messages
	err       error
	hang      func() // runs in place of an end, which then never comes
}

// visit is a call that reached a stub.
type visit struct {
	region string
	asked  string // BookRide's key, or WatchEvents' cursor
	at     time.Time
}

// stubs is some regions that follow scripts, and keep one record of their visits.
type stubs struct {
	*testing.T
	mu     sync.Mutex
	visits []visit
}

type region struct {
	onecabv1.UnimplementedBookingServiceServer
	onecabv1.UnimplementedEventServiceServer
	stubs  *stubs
	name   string
	script []reply // the last is repeated
}

// serve starts a region, and returns its address.
func (s *stubs) serve(name string, script ...reply) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s, err)
	server, r := grpc.NewServer(), &region{stubs: s, name: name, script: script}
	onecabv1.RegisterBookingServiceServer(server, r)
	onecabv1.RegisterEventServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	s.Cleanup(server.Stop)
	return listener.Addr().String()
}

func (s *stubs) connect(addresses []string, options ...client.Option) *client.Client {
	api, err := client.New(addresses, "token", options...)
	require.NoError(s, err)
	s.Cleanup(func() { assert.NoError(s, api.Close()) })
	return api
}

func (s *stubs) seen() (regions, asked []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range s.visits {
		regions, asked = append(regions, v.region), append(asked, v.asked)
	}
	return regions, asked
}

// gap returns the time between two visits.
func (s *stubs) gap(from, to int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visits[to].at.Sub(s.visits[from].at)
}

func (r *region) answer(ctx context.Context, asked string, send func(b *onecabv1.Booking, stale bool) error) error {
	r.stubs.mu.Lock()
	r.stubs.visits = append(r.stubs.visits, visit{r.name, asked, time.Now()})
	next := r.script[0]
	if len(r.script) > 1 {
		r.script = r.script[1:]
	}
	r.stubs.mu.Unlock()
	for _, revision := range next.revisions {
		if err := send(&onecabv1.Booking{Revision: revision}, next.stale); err != nil {
			return err
		}
	}
	if next.hang != nil {
		next.hang()
		<-ctx.Done()
		return ctx.Err()
	}
	return next.err
}

func (r *region) BookRide(ctx context.Context, req *onecabv1.BookRideRequest) (*onecabv1.BookRideResponse, error) {
	return &onecabv1.BookRideResponse{}, r.answer(ctx, req.GetIdempotencyKey(), nil)
}

func (r *region) WatchBooking(_ *onecabv1.WatchBookingRequest, stream grpc.ServerStreamingServer[onecabv1.WatchBookingResponse]) error {
	return r.answer(stream.Context(), "", func(b *onecabv1.Booking, stale bool) error {
		return stream.Send(&onecabv1.WatchBookingResponse{Booking: b, Stale: stale})
	})
}

func (r *region) WatchEvents(req *onecabv1.WatchEventsRequest, stream grpc.ServerStreamingServer[onecabv1.WatchEventsResponse]) error {
	return r.answer(stream.Context(), req.GetCursor(), func(b *onecabv1.Booking, _ bool) error {
		return stream.Send(&onecabv1.WatchEventsResponse{Booking: b, Cursor: fmt.Sprint("after ", b.GetRevision())})
	})
}
