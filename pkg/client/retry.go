package client

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/wire/apierror"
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

// reach says which regions may answer a call.
type reach int

const (
	anywhere    reach = iota // it means the same in every region, and is safe to repeat
	firstRegion              // it is about the region that answers
	once                     // one attempt at the first address, for as long as it takes
)

func (r *router) reachOf(req any) reach {
	if r.once {
		return once
	}
	switch req := req.(type) {
	case *onecabv1.CutLinkRequest, *onecabv1.RestoreLinkRequest, *onecabv1.MoveCityRequest,
		*onecabv1.FailoverCityRequest, *onecabv1.FenceCityRequest, *onecabv1.RecoverRegionRequest:
		return once
	case *onecabv1.ListReceiptsRequest, *onecabv1.WatchEventsRequest:
		return firstRegion
	case *onecabv1.GetStatusRequest:
		if req.GetRegion() == "" {
			return firstRegion
		}
	}
	return anywhere
}

// Invoke implements grpc.ClientConnInterface.
func (r *router) Invoke(ctx context.Context, method string, req, res any, options ...grpc.CallOption) error {
	reach := r.reachOf(req)
	book, _ := req.(*onecabv1.BookRideRequest)
	if book != nil && book.GetIdempotencyKey() == "" {
		book = proto.CloneOf(book) // the caller may reuse its request for another ride
		book.IdempotencyKey, req = rand.Text(), book
	}
	if _, ok := ctx.Deadline(); !ok && reach != once {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	failure := r.retry(ctx, reach, func(_ string, conn *grpc.ClientConn) error {
		if reach == once {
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

// retry makes attempts until one succeeds, one is refused for good or ctx ends.
// It goes to the owner if it is told where that is, else to the next region, and
// pauses only when it has tried them all.
func (r *router) retry(ctx context.Context, reach reach, attempt func(address string, conn *grpc.ClientConn) error) *Error {
	var (
		last  *Error
		tried []string      // since the last pause
		wait  time.Duration // the longest that any of those asked for
	)
	for address := r.next(reach, "", nil); ; {
		conn, err := r.conn(address)
		if err == nil {
			err = attempt(address, conn)
		}
		if err == nil {
			return nil
		}
		failure := newError(err)
		if last = failure.after(last); failure.retryAfter() == 0 || reach == once {
			return last.endedBy(ctx)
		}
		if failure.unanswered() && !errors.Is(ctx.Err(), context.Canceled) {
			r.avoid(address) // even if the deadline has passed, or the next call would wait there too
		}
		tried, wait = append(tried, address), max(wait, failure.retryAfter())
		address = r.next(reach, failure.Details[apierror.OwnerAddress], tried)
		// Under overload another region would only forward to the same owner.
		if address == "" || failure.Reason == Overloaded || contextError(ctx) != nil {
			if !pause(ctx, wait) {
				return last.endedBy(ctx)
			}
			address, tried, wait = r.next(reach, "", nil), nil, 0
		}
	}
}

// pause waits a little longer than asked, so that clients do not return together.
// It reports whether ctx is still live.
func pause(ctx context.Context, least time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(least + mathrand.N(least/2+1)):
	}
	return contextError(ctx) == nil
}

// next returns the owner's address or else the nearest that is untried, those that
// lately failed last.
func (r *router) next(reach reach, owner string, tried []string) (fallback string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	candidates := r.addresses
	if reach != anywhere {
		candidates = candidates[:1]
	} else if owner != "" {
		candidates = append([]string{owner}, candidates...)
	}
	for _, address := range candidates {
		switch {
		case slices.Contains(tried, address):
		case time.Now().After(r.avoidUntil[address]):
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
