package traffic

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	// attemptTimeout is more than the longest that a handover holds a call.
	attemptTimeout = 6 * time.Second
	retryPause     = 150 * time.Millisecond
	maxAttempts    = 20
)

// phone is a connection to one region at a time. It retries by itself, and not
// through package client, because the history needs every attempt.
type phone struct {
	*Traffic
	region   string
	staysPut bool // in that region, whatever it is told
}

// answer is any response that may show a booking.
type answer interface{ GetBooking() *onecabv1.Booking }

type request func(context.Context, *client.Client) (answer, error)

// try makes one attempt, and records it.
func (p *phone) try(ctx context.Context, call history.Call, send request) (answer, *client.Error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	call.Region, call.Start = p.region, time.Since(p.history.Began)
	res, err := send(ctx, p.at(p.region))
	call.End, call.Outcome, call.Booking = time.Since(p.history.Began), history.OK, history.BookingOf(res.GetBooking())
	if copied, ok := res.(interface{ GetStale() bool }); ok {
		call.Stale = copied.GetStale()
	}
	if beat, ok := res.(*onecabv1.HeartbeatResponse); ok {
		call.Offered = beat.GetOffer().GetBookingId()
	}
	failure, failed := errors.AsType[*client.Error](err)
	if failed {
		call.Outcome, call.Reason = history.Refused, string(failure.Reason)
		if call.Reason == "" {
			call.Reason = status.Code(err).String()
		}
		if failure.MayHaveTakenEffect {
			call.Outcome = history.Unknown
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	call.N = len(p.history.Calls) + 1
	p.history.Calls = append(p.history.Calls, call)
	return res, failure
}

// call tries until it has a final answer: at the owner if it is told who that is,
// and else at the next region.
func (p *phone) call(ctx context.Context, call history.Call, send request) (answer, *client.Error) {
	for attempt, names := 1, p.history.Regions; ; attempt++ {
		res, failure := p.try(ctx, call, send)
		if failure == nil || !failure.MayHaveTakenEffect && failure.Reason != client.OwnerUnreachable && failure.Reason != client.Overloaded {
			return res, failure
		}
		switch owner := failure.Details[apierror.OwnerRegion]; {
		case p.staysPut:
		case slices.Contains(names, owner):
			p.region = owner
		default:
			p.region = names[(slices.Index(names, p.region)+1)%len(names)]
		}
		if attempt == maxAttempts || wake.Sleep(ctx, retryPause) != nil {
			return res, failure
		}
	}
}
