package client

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/apierror"
	"github.com/onecab/onecab/internal/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// defaultTimeout bounds the retries of a call whose context has no deadline.
	defaultTimeout = 30 * time.Second
	// attemptTimeout is a little more than the longest that a handover holds a call.
	attemptTimeout = 6 * time.Second
	reconnectPause = 200 * time.Millisecond
	avoidFor       = 5 * time.Second
)

// Invoke implements grpc.ClientConnInterface. Every call of the API is safe to
// repeat, so one policy serves them all.
func (r *router) Invoke(ctx context.Context, method string, req, res any, options ...grpc.CallOption) error {
	book, _ := req.(*onecabv1.BookRideRequest)
	if book != nil && book.GetIdempotencyKey() == "" {
		book = proto.CloneOf(book) // the caller may reuse its request for another ride
		book.IdempotencyKey, req = rand.Text(), book
	}
	if _, ok := ctx.Deadline(); !ok && !r.once {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	failure := r.persist(ctx, func(conn *grpc.ClientConn) error {
		if r.once {
			return conn.Invoke(ctx, method, req, res, options...)
		}
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		return conn.Invoke(attempt, method, req, res, options...)
	})
	if failure == nil {
		return nil
	}
	failure.IdempotencyKey = book.GetIdempotencyKey()
	return failure
}

// persist makes attempts until one succeeds, one is refused for good or ctx ends.
// It goes to the owner if it is told where that is, else to the next region, and
// pauses only when it has tried them all.
func (r *router) persist(ctx context.Context, attempt func(*grpc.ClientConn) error) *Error {
	var (
		last  *Error
		tried []string
	)
	for address := r.next(nil); ; {
		conn, err := r.conn(address)
		if err != nil {
			return newError(err)
		}
		if err = attempt(conn); err == nil {
			return nil
		}
		failure := newError(err)
		pause := failure.retryAfter()
		if last != nil && pause > 0 { // a refusal for good settles what came before it
			unknown := failure.MayHaveTakenEffect || last.MayHaveTakenEffect
			if failure.Reason == "" && last.Reason != "" {
				failure = last // a region's answer says more than a timeout
			}
			failure.MayHaveTakenEffect = unknown
		}
		if last = failure; pause == 0 || r.once || ctx.Err() != nil {
			return last
		}
		if newError(err).unanswered() {
			r.avoid(address)
		}

		tried = append(tried, address)
		if address = last.Details[apierror.OwnerAddress]; address == "" || slices.Contains(tried, address) {
			address = r.next(tried)
		}
		if address == "" || last.Reason == Overloaded { // another region would only forward to the same owner
			if wake.Sleep(ctx, pause+mathrand.N(pause/2+1)) != nil {
				return last
			}
			tried, address = nil, r.next(nil)
		}
	}
}

// next returns the nearest untried address, those that lately failed last.
func (r *router) next(tried []string) (fallback string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, address := range r.addresses {
		switch until, failed := r.avoidUntil[address]; {
		case slices.Contains(tried, address):
		case !failed || time.Now().After(until):
			return address
		case fallback == "":
			fallback = address
		}
	}
	return fallback
}

func (r *router) avoid(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.avoidUntil[address] = time.Now().Add(avoidFor)
}
