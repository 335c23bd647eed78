// Package apierror builds and reads the API's errors. Each is a gRPC status with
// an ErrorInfo, so that a client never has to parse a message.
package apierror

import (
	"net/http"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"
)

const domain = "onecab"

// Reason is the ErrorInfo's reason.
type Reason string

// The reasons. docs/backend-guide.md says what a caller does about each.
const (
	InvalidRequest        Reason = "INVALID_REQUEST"
	OutsideServiceArea    Reason = "OUTSIDE_SERVICE_AREA"
	Unauthenticated       Reason = "UNAUTHENTICATED"
	PermissionDenied      Reason = "PERMISSION_DENIED"
	BookingNotFound       Reason = "BOOKING_NOT_FOUND"
	NotFound              Reason = "NOT_FOUND"
	IdempotencyKeyReused  Reason = "IDEMPOTENCY_KEY_REUSED"
	RiderHasActiveBooking Reason = "RIDER_HAS_ACTIVE_BOOKING"
	OfferNotCurrent       Reason = "OFFER_NOT_CURRENT"
	InvalidTransition     Reason = "INVALID_TRANSITION"
	OwnerUnreachable      Reason = "OWNER_UNREACHABLE"
	OutcomeUnknown        Reason = "OUTCOME_UNKNOWN"
	Overloaded            Reason = "OVERLOADED"
	Unavailable           Reason = "UNAVAILABLE"
	OperationRefused      Reason = "OPERATION_REFUSED"
	CursorExpired         Reason = "CURSOR_EXPIRED"
	// NotOwner passes only between regions.
	NotOwner Reason = "NOT_OWNER"
)

// Keys of the ErrorInfo's metadata that more than one package uses.
const (
	OwnerRegion      = "ownerRegion"
	OwnerAddress     = "ownerAddress"
	OwnerHTTPAddress = "ownerHttpAddress"
	Redirect         = "redirect"
	ActiveBooking    = "bookingId"
)

var kinds = map[Reason]struct {
	code       codes.Code
	httpStatus int
	retryAfter time.Duration
}{
	InvalidRequest:        {codes.InvalidArgument, http.StatusBadRequest, 0},
	OutsideServiceArea:    {codes.FailedPrecondition, http.StatusBadRequest, 0},
	Unauthenticated:       {codes.Unauthenticated, http.StatusUnauthorized, 0},
	PermissionDenied:      {codes.PermissionDenied, http.StatusForbidden, 0},
	BookingNotFound:       {codes.NotFound, http.StatusNotFound, 0},
	NotFound:              {codes.NotFound, http.StatusNotFound, 0},
	IdempotencyKeyReused:  {codes.InvalidArgument, http.StatusUnprocessableEntity, 0},
	RiderHasActiveBooking: {codes.AlreadyExists, http.StatusConflict, 0},
	OfferNotCurrent:       {codes.FailedPrecondition, http.StatusConflict, 0},
	InvalidTransition:     {codes.FailedPrecondition, http.StatusConflict, 0},
	OperationRefused:      {codes.FailedPrecondition, http.StatusConflict, 0},
	CursorExpired:         {codes.OutOfRange, http.StatusGone, 0},
	NotOwner:              {codes.FailedPrecondition, http.StatusMisdirectedRequest, 0},
	OwnerUnreachable:      {codes.Unavailable, http.StatusServiceUnavailable, time.Second},
	OutcomeUnknown:        {codes.Unavailable, http.StatusServiceUnavailable, 250 * time.Millisecond},
	Unavailable:           {codes.Unavailable, http.StatusServiceUnavailable, 250 * time.Millisecond},
	Overloaded:            {codes.ResourceExhausted, http.StatusTooManyRequests, 250 * time.Millisecond},
}

// HTTPStatus returns the reason's status code, or 0 if the reason is unknown.
func (r Reason) HTTPStatus() int { return kinds[r].httpStatus }

// RetryAfter returns how long to wait before the same call may succeed, or 0 if
// repeating it is of no use.
func (r Reason) RetryAfter() time.Duration { return kinds[r].retryAfter }

// New returns an error whose metadata are given as alternating keys and values.
func New(reason Reason, message string, metadata ...string) error {
	return build(reason, message, metadata)
}

func build(reason Reason, message string, metadata []string, more ...protoadapt.MessageV1) error {
	info := &errdetails.ErrorInfo{Reason: string(reason), Domain: domain, Metadata: map[string]string{}}
	for i := 0; i+1 < len(metadata); i += 2 {
		info.Metadata[metadata[i]] = metadata[i+1]
	}
	details := append([]protoadapt.MessageV1{info}, more...)
	if delay := reason.RetryAfter(); delay > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(delay)})
	}
	st := status.New(kinds[reason].code, strings.ToValidUTF8(message, "?"))
	if detailed, err := st.WithDetails(details...); err == nil {
		st = detailed
	}
	return st.Err()
}

// Violation is one field's fault, worded to follow the field's name.
type Violation struct{ Field, Problem string }

// Invalid returns INVALID_REQUEST for some fields, or nil if there are none.
func Invalid(violations ...Violation) error {
	if len(violations) == 0 {
		return nil
	}
	var (
		detail           errdetails.BadRequest
		fields, problems []string
	)
	for _, v := range violations {
		field, problem := strings.ToValidUTF8(v.Field, "?"), strings.ToValidUTF8(v.Problem, "?")
		detail.FieldViolations = append(detail.FieldViolations, &errdetails.BadRequest_FieldViolation{Field: field, Description: problem})
		fields, problems = append(fields, field), append(problems, field+" "+problem)
	}
	return build(InvalidRequest, strings.Join(problems, "; "), []string{"fields", strings.Join(fields, ",")}, &detail)
}

// Read returns the reason and metadata of an error that a node made. For any
// other, such as one from the network, the reason is empty.
func Read(err error) (Reason, map[string]string) {
	if err == nil {
		return "", nil
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == domain {
			return Reason(info.GetReason()), info.GetMetadata()
		}
	}
	return "", nil
}

// ReasonOf is Read without the metadata.
func ReasonOf(err error) Reason {
	reason, _ := Read(err)
	return reason
}
