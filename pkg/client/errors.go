package client

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/wire/apierror"
)

// Reason says why onecab refused a call. It is an error, so that
// errors.Is(err, client.RiderHasActiveBooking) works.
type Reason string

func (r Reason) Error() string { return string(r) }

// The reasons.
const (
	InvalidRequest        = Reason(apierror.InvalidRequest)
	OutsideServiceArea    = Reason(apierror.OutsideServiceArea)
	Unauthenticated       = Reason(apierror.Unauthenticated)
	PermissionDenied      = Reason(apierror.PermissionDenied)
	BookingNotFound       = Reason(apierror.BookingNotFound)
	NotFound              = Reason(apierror.NotFound)
	IdempotencyKeyReused  = Reason(apierror.IdempotencyKeyReused)
	RiderHasActiveBooking = Reason(apierror.RiderHasActiveBooking)
	OfferNotCurrent       = Reason(apierror.OfferNotCurrent)
	InvalidTransition     = Reason(apierror.InvalidTransition)
	OwnerUnreachable      = Reason(apierror.OwnerUnreachable)
	OutcomeUnknown        = Reason(apierror.OutcomeUnknown)
	Overloaded            = Reason(apierror.Overloaded)
	Unavailable           = Reason(apierror.Unavailable)
	OperationRefused      = Reason(apierror.OperationRefused)
	CursorExpired         = Reason(apierror.CursorExpired)
)

// Error is how a call finally failed.
type Error struct {
	// Reason is empty if no region answered.
	Reason Reason
	// Details are the reason's particulars, such as "bookingId" or "ownerAddress".
	Details map[string]string
	// MayHaveTakenEffect is set if some attempt got no definite answer.
	MayHaveTakenEffect bool
	// IdempotencyKey is the key that a BookRide was sent with. Send it again to
	// find out how the call ended without booking a second ride.
	IdempotencyKey string

	status *status.Status
	ended  error // the context's, if that ended the call
}

func newError(err error) *Error {
	reason, details := apierror.Read(err)
	e := &Error{Reason: Reason(reason), Details: details, status: status.Convert(err)}
	e.MayHaveTakenEffect = e.Reason == "" || e.Reason == OutcomeUnknown || e.Reason == Unavailable
	return e
}

// after combines e with the earlier failures of the same call.
func (e *Error) after(earlier *Error) *Error {
	// A final refusal is the call's outcome, whatever came before. A refusal of the token is not:
	// an earlier attempt may still have taken effect.
	if earlier == nil || e.Reason != "" && e.retryAfter() == 0 && e.Reason != Unauthenticated && e.Reason != PermissionDenied {
		return e
	}
	sum := *e
	if e.unanswered() && earlier.Reason != "" { // a region's answer says more than a timeout
		sum = *earlier
	}
	sum.MayHaveTakenEffect = e.MayHaveTakenEffect || earlier.MayHaveTakenEffect
	return &sum
}

func (e *Error) endedBy(ctx context.Context) *Error {
	e.ended = contextError(ctx)
	return e
}

func (e *Error) Error() string {
	return cmp.Or(string(e.Reason), e.status.Code().String()) + ": " + e.status.Message()
}

// Is matches the error's Reason.
func (e *Error) Is(target error) bool { return e.Reason != "" && target == e.Reason }

// Unwrap returns the context's error, if the call ended with its context.
func (e *Error) Unwrap() error { return e.ended }

// GRPCStatus lets package status read the error.
func (e *Error) GRPCStatus() *status.Status { return e.status }

// unanswered reports whether the region itself may be gone.
func (e *Error) unanswered() bool {
	code := e.status.Code()
	return e.Reason == "" && (code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled)
}

// retryAfter returns how long to wait before repeating the call, or 0 for never.
func (e *Error) retryAfter() time.Duration {
	for _, detail := range e.status.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	if e.unanswered() {
		return reconnectPause
	}
	return 0
}

// contextError is ctx.Err, but never nil past the deadline: gRPC may notice that a moment
// before the context does.
func contextError(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err()
}
