package client

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// NewStream implements grpc.ClientConnInterface. The stream connects at its first
// Recv, and again whenever it breaks, until ctx ends.
func (r *router) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if method == onecabv1.EventService_WatchEvents_FullMethodName && len(r.addresses) > 1 {
		// Going on in the next region would silently turn into another feed.
		return nil, errors.New("onecab: each region has its own events; watch them through a client with one address")
	}
	return &stream{router: r, ctx: ctx, open: func(ctx context.Context, conn *grpc.ClientConn) (grpc.ClientStream, error) {
		return conn.NewStream(ctx, desc, method, options...)
	}}, nil
}

// stream is a server stream that outlives its connections.
type stream struct {
	router *router
	ctx    context.Context
	open   func(context.Context, *grpc.ClientConn) (grpc.ClientStream, error)

	request any
	current *attachment
	last    watchMessage // what the caller was last given, if this is a watch
	city    string       // of the watch
	epoch   atomic.Int32 // the highest under which it has been watched
}

// attachment is one gRPC stream to one address. A stream goes through several.
type attachment struct {
	grpc.ClientStream
	address     string
	detach      context.CancelFunc
	first       proto.Message
	stale       atomic.Bool
	replacement chan *attachment // filled by seekOwner; nil if that is not running
}

// attach opens the stream at an address, and waits for a first message of blank's type. The
// waiting context bounds that wait, but not the stream.
func (s *stream) attach(waiting context.Context, address string, conn *grpc.ClientConn, request any, blank proto.Message) (_ *attachment, err error) {
	ctx, detach := context.WithCancel(s.ctx)
	defer context.AfterFunc(waiting, detach)()
	a := &attachment{address: address, detach: detach, first: blank.ProtoReflect().New().Interface()}
	if a.ClientStream, err = s.open(ctx, conn); err == nil {
		_ = a.SendMsg(request) // RecvMsg reports the failure
		_ = a.CloseSend()
		err = a.RecvMsg(a.first)
	}
	if err != nil {
		detach()
		return nil, err
	}
	return a, nil
}

func (s *stream) SendMsg(request any) error {
	s.request = request
	return nil
}

func (s *stream) RecvMsg(into any) error {
	for {
		if err := s.receive(into.(proto.Message)); err != nil {
			return err
		}
		switch m := into.(type) {
		case *onecabv1.WatchEventsResponse:
			s.request = &onecabv1.WatchEventsRequest{Cursor: m.GetCursor()}
		case watchMessage:
			if s.track(m); !s.shouldDeliver(m) {
				continue
			}
		}
		return nil
	}
}

func (s *stream) receive(m proto.Message) error {
	if s.current != nil {
		err := s.current.RecvMsg(m)
		if err == nil || errors.Is(err, io.EOF) {
			return err
		}
		s.current.detach()
		select {
		case s.current = <-s.current.replacement:
			overwrite(m, s.current.first)
			return nil
		default:
		}
		// Without the pause, a stream that breaks after each first message would spin.
		if failure := newError(err); failure.retryAfter() == 0 || s.router.once || !pause(s.ctx, failure.retryAfter()) {
			return failure.endedBy(s.ctx)
		}
		s.current = nil
	}
	failure := s.router.retry(s.ctx, s.router.reachOf(s.request), func(address string, conn *grpc.ClientConn) (err error) {
		if s.isFormerOwner(address) {
			return apierror.New(apierror.Unavailable, address+" has yet to learn who owns "+s.city)
		}
		s.current, err = s.attach(s.ctx, address, conn, s.request, m)
		return err
	})
	if failure != nil {
		return failure
	}
	overwrite(m, s.current.first)
	return nil
}

func overwrite(m, with proto.Message) {
	proto.Reset(m)
	proto.Merge(m, with)
}

func (s *stream) Context() context.Context   { return s.ctx }
func (*stream) CloseSend() error             { return nil }
func (*stream) Header() (metadata.MD, error) { return nil, nil }
func (*stream) Trailer() metadata.MD         { return nil }
