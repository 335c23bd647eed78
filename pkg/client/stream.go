package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// NewStream implements grpc.ClientConnInterface. The stream connects at its first
// Recv, and again whenever it breaks, until ctx ends.
func (r *router) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if method == onecabv1.EventService_WatchEvents_FullMethodName && len(r.addresses) > 1 {
		// Going on in the next region would silently turn into another feed.
		return nil, errors.New("onecab: each region has its own events; watch them through a client with one address")
	}
	return &stream{router: r, ctx: ctx, open: func(conn *grpc.ClientConn) (grpc.ClientStream, error) {
		return conn.NewStream(ctx, desc, method, options...)
	}}, nil
}

// stream is a server stream that outlives its connections.
type stream struct {
	router *router
	ctx    context.Context
	open   func(*grpc.ClientConn) (grpc.ClientStream, error)

	request  any
	current  grpc.ClientStream
	revision int32 // of the watched booking
}

func (s *stream) SendMsg(request any) error {
	s.request = request
	return nil
}

func (s *stream) RecvMsg(m any) error {
	for {
		if err := s.receive(m); err != nil {
			return err
		}
		switch m := m.(type) {
		case *onecabv1.WatchEventsResponse:
			s.request = &onecabv1.WatchEventsRequest{Cursor: m.GetCursor()}
		case *onecabv1.WatchBookingResponse:
			if m.GetBooking().GetRevision() < s.revision {
				continue // another region's copy, older than what the caller has seen
			}
			s.revision = m.GetBooking().GetRevision()
		}
		return nil
	}
}

func (s *stream) receive(m any) error {
	if s.current != nil {
		err := s.current.RecvMsg(m)
		if err == nil || errors.Is(err, io.EOF) {
			return err
		}
		// Without the pause, a stream that breaks after each first message would spin.
		if failure := newError(err); failure.retryAfter() == 0 || s.router.once || !pause(s.ctx, failure.retryAfter()) {
			return failure.endedBy(s.ctx)
		}
	}
	failure := s.router.persist(s.ctx, func(conn *grpc.ClientConn) (err error) {
		if s.current, err = s.open(conn); err != nil {
			return err
		}
		_ = s.current.SendMsg(s.request) // RecvMsg reports the failure
		_ = s.current.CloseSend()
		return s.current.RecvMsg(m)
	})
	if failure != nil {
		return failure
	}
	return nil
}

func (s *stream) Context() context.Context   { return s.ctx }
func (*stream) CloseSend() error             { return nil }
func (*stream) Header() (metadata.MD, error) { return nil, nil }
func (*stream) Trailer() metadata.MD         { return nil }
