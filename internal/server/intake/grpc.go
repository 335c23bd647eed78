package intake

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/trust/auth"
)

const (
	// maxAnonymousCalls is more than the anonymous connections, so each can have one.
	maxAnonymousCalls = 2 * maxAnonymous
	// framing is a generous allowance for what comes with a request's own bytes.
	framing = 1 << 10
)

// Authenticate returns the identity in an incoming call's token.
type Authenticate func(context.Context) (auth.Identity, error)

// Open reports whether a gRPC method needs no token.
func Open(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

// Gate returns the check of a gRPC call's headers, which runs before any of its
// request is kept. Requests that are on their way count against arriving, if that is
// not nil. The server must call Arrived for each.
func Gate(authenticate Authenticate, arriving *share.Room, patience time.Duration) tap.ServerInHandle {
	anonymous := share.NewRoom(maxAnonymousCalls, maxAnonymousCalls, "calls without a token")
	return func(ctx context.Context, call *tap.Info) (context.Context, error) {
		var conn *Conn
		if p, ok := peer.FromContext(ctx); ok {
			conn = At(p.LocalAddr)
		}
		id, err := authenticate(ctx)
		if open := Open(call.FullMethodName); err == nil || !open || len(call.Header["authorization"]) > 0 {
			if conn.Checked(err); err != nil && !open {
				return ctx, err
			}
		}
		if conn == nil {
			return ctx, nil
		}
		if err != nil {
			var leave func()
			if ctx, leave, err = anonymous.Enter(share.With(ctx, conn.id), 1); err != nil {
				return ctx, err
			}
			context.AfterFunc(ctx, leave)
		}
		conn.backlog.expect(arriving, id.Token)
		ctx, giveUp := context.WithCancel(ctx)
		deadline := time.AfterFunc(patience, func() {
			giveUp()
			conn.backlog.settle(MaxRequestBytes)
		})
		return context.WithValue(ctx, arrivalKey{}, arrival{conn, deadline}), nil
	}
}

type arrivalKey struct{}

type arrival struct {
	conn     *Conn
	deadline *time.Timer
}

// Arrived notes that a call's request, of some bytes, has been read whole.
func Arrived(ctx context.Context, bytes int) {
	if a, ok := ctx.Value(arrivalKey{}).(arrival); ok && a.deadline.Stop() {
		a.conn.backlog.settle(bytes + framing)
	}
}
