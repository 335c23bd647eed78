package node

import (
	"context"
	"fmt"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/api"
	"github.com/onecab/onecab/internal/server/inbound"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// authorizer decides whether a call may run, and returns the context that it runs in.
type authorizer func(ctx context.Context, method string) (context.Context, error)

func (n *node) authorizeCaller(ctx context.Context, method string) (context.Context, error) {
	if inbound.NeedsNoToken(method) {
		return ctx, nil
	}
	id, err := inbound.Caller(ctx, n.keys.Authenticate)
	if err != nil {
		return ctx, err
	}
	return share.With(auth.WithIdentity(ctx, id), id.Token), id.Authorize(method)
}

func (n *node) authorizePeer(ctx context.Context, method string) (context.Context, error) {
	id, err := n.keys.AuthenticatePeer(ctx)
	if err != nil {
		return ctx, err
	}
	if n.loops.Mesh.Peer(id.Subject) == nil {
		n.loops.Mesh.Refused(id.Subject)
		return ctx, apierror.New(apierror.PermissionDenied, fmt.Sprintf("the topology of %s does not name %s as a peer", n.config.Region, id.Subject))
	}
	if err := n.cuts.Identify(ctx, id.Subject); err != nil {
		return ctx, err
	}
	if ctx = auth.WithIdentity(ctx, id); id.Authorize(method) == nil {
		if method == peerv1.PeerService_Ping_FullMethodName { // Mesh.Answer decides for itself
			return ctx, nil
		}
		return ctx, n.loops.Mesh.Ready()
	}
	if ctx, err = n.gateway.Unwrap(ctx); err != nil {
		return ctx, err
	}
	return share.With(ctx, originalCaller(ctx)), auth.Caller(ctx).Authorize(method)
}

// originalCaller returns whose share a forwarded call counts against: its token's,
// or its subject's if the peer does not say.
func originalCaller(ctx context.Context) share.Key {
	for _, text := range metadata.ValueFromIncomingContext(ctx, share.Header) {
		if key, err := strconv.ParseUint(text, 10, 64); err == nil {
			return share.Key(key)
		}
	}
	return auth.KeyOf(auth.Caller(ctx).Subject)
}

// interceptUnary authorizes each call, translates its error and audits it.
func (b budgets) interceptUnary(authorize authorizer) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (res any, err error) {
		size := proto.Size(req.(proto.Message))
		inbound.Arrived(ctx, size)
		if ctx, err = authorize(ctx, info.FullMethod); err == nil {
			res, err = b.run(ctx, req, size, handle)
		}
		err = api.Translate(ctx, err)
		audit(ctx, info.FullMethod, req, err)
		return res, err
	}
}

// interceptStream does the same for streams. They would hold a shutdown up for ever,
// so they end with stopping, or with their token.
func (n *node) interceptStream(stopping context.Context, b budgets, authorize authorizer) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		ctx, err := authorize(stream.Context(), info.FullMethod)
		if err != nil {
			return api.Translate(ctx, err)
		}
		if auth.Caller(ctx).Role != auth.Peer {
			var release func()
			if ctx, release, err = b.streams.Acquire(ctx, streamBytes(ctx)); err != nil {
				return err
			}
			defer release()
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(stopping, func() { cancel(apierror.New(apierror.Unavailable, "the node is stopping")) })()
		if auth.Caller(ctx) != (auth.Identity{}) {
			go func() { cancel(n.keys.AwaitLapse(ctx)) }()
		}
		err = handle(server, serverStream{stream, ctx})
		if cause := context.Cause(ctx); err != nil && cause != nil {
			err = cause
		}
		return api.Translate(ctx, err)
	}
}

type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s serverStream) Context() context.Context { return s.ctx }

func (s serverStream) RecvMsg(into any) error {
	if err := s.ServerStream.RecvMsg(into); err != nil {
		return err
	}
	request := into.(proto.Message)
	inbound.Arrived(s.ctx, proto.Size(request))
	request.ProtoReflect().SetUnknown(nil) // up to a megabyte, which the stream would hold for hours
	return nil
}
