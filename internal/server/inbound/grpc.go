package inbound

import (
	"container/list"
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
	// tokenFreshFor is how long the check of a call's token at its headers stays good. A
	// request that takes longer is checked again, as its key may have been withdrawn.
	tokenFreshFor = 100 * time.Millisecond
)

// Authenticate returns the identity in an incoming call's token.
type Authenticate func(context.Context) (auth.Identity, error)

// NeedsNoToken reports whether anyone may call a gRPC method.
func NeedsNoToken(method string) bool { return strings.HasPrefix(method, "/grpc.health.v1.Health/") }

// CheckHeaders returns the check that gRPC runs on a call's headers, before it keeps
// any of the request. It refuses a bad token, and gives the request Timeout to arrive.
// Meanwhile its bytes count against arriving, if that is not nil. The server must call
// Arrived for each request.
func CheckHeaders(authenticate Authenticate, arriving *share.Budget) tap.ServerInHandle {
	anonymous := share.NewBudget(maxAnonymousCalls, maxAnonymousCalls, "calls without a token")
	return func(ctx context.Context, info *tap.Info) (context.Context, error) {
		var conn *Conn
		if p, ok := peer.FromContext(ctx); ok {
			conn = ConnAt(p.LocalAddr)
		}
		id, err := authenticate(ctx)
		if open := NeedsNoToken(info.FullMethodName); err == nil || !open || len(info.Header["authorization"]) > 0 {
			if conn.NoteToken(err); err != nil && !open {
				return ctx, err
			}
		}
		if conn == nil {
			return ctx, nil
		}
		if err != nil {
			var release func()
			if ctx, release, err = anonymous.Acquire(share.With(ctx, conn.id), 1); err != nil {
				return ctx, err
			}
			context.AfterFunc(ctx, release)
		}
		c := &call{Context: ctx, conn: conn, caller: id, began: time.Now()}
		// Most calls have a deadline of their own that ends them in time.
		if deadline, ok := ctx.Deadline(); !ok || deadline.Sub(c.began) > Timeout {
			c.Context, c.cancel = context.WithCancel(ctx)
		}
		conn.backlog.expect(c, arriving)
		return c, nil
	}
}

// call is the context of a call whose headers have passed.
type call struct {
	context.Context
	conn    *Conn
	caller  auth.Identity // zero without a valid token
	began   time.Time
	cancel  context.CancelFunc // nil if the call's own deadline comes within Timeout
	element *list.Element      // in conn's backlog, whose lock guards it; nil once removed
}

type callKey struct{}

// Value implements context.Context.
func (c *call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Arrived notes that a call's request, of some bytes, has been read whole.
func Arrived(ctx context.Context, bytes int) {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		c.conn.backlog.arrived(c, bytes+framing)
	}
}

// Caller is authenticate, unless CheckHeaders has only just accepted the call's token.
func Caller(ctx context.Context, authenticate Authenticate) (auth.Identity, error) {
	if c, ok := ctx.Value(callKey{}).(*call); ok && c.caller.Role != "" && time.Since(c.began) < tokenFreshFor {
		return c.caller, nil
	}
	return authenticate(ctx)
}
