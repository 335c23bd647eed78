// Package provider is what onecab needs of a payment provider.
package provider

import (
	"context"
	"errors"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Provider holds and charges cards. A call that changes something takes an
// idempotency key, and must be repeated with the same parameters.
//
// After any error but those below the outcome is unknown, and repeating the call
// tells it. No error holds a secret.
type Provider interface {
	// Authorize makes an intent. A card that is refused is no error: the intent
	// comes back Declined.
	Authorize(ctx context.Context, key string, order Order) (Intent, error)
	// Capture charges up to the held amount, in the hold's currency, and releases
	// the rest.
	Capture(ctx context.Context, key, intentID string, amount *onecabv1.Money) (Intent, error)
	// Void releases a hold, or abandons an intent that was declined.
	Void(ctx context.Context, key, intentID string) (Intent, error)
	// Get reads an intent as it is now. A repeated call's answer may be old.
	Get(ctx context.Context, intentID string) (Intent, error)
	// Find looks for an intent when its key may be forgotten or was used for something else. It
	// sees even the newest intents, and makes only a few calls before it returns ErrUnfinished.
	Find(ctx context.Context, search Search, now time.Time) (_ Intent, found bool, _ error)
}

var (
	// ErrKeyMismatch means that the key was first used with other parameters.
	ErrKeyMismatch = errors.New("the provider knows this key with other parameters")
	// ErrWrongState means that the intent has moved on; read it before deciding.
	ErrWrongState = errors.New("the intent is not in a state for this")
	// ErrRefused means that a capture took nothing and that repeating it will not
	// help: the amount is out of bounds, say, or the authorization has expired.
	ErrRefused = errors.New("the provider refuses this capture")
	// ErrThrottled means that the call did nothing, for want of room under a rate limit.
	ErrThrottled = errors.New("the provider's rate limit leaves no room for this call")
	// ErrInternal means that the provider broke, before or after acting. It may have
	// stored that answer under the key, so that repeating the call tells no more.
	ErrInternal = errors.New("the provider failed")
	// ErrUnfinished means that a search has more to read. Repeating it carries on.
	ErrUnfinished = errors.New("the search of the provider's intents is not finished")
)

type urgentKey struct{}

// Urgent marks the calls that a rider waits for. They go first under a rate limit.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// IsUrgent reports whether a context comes from Urgent.
func IsUrgent(ctx context.Context) bool { return ctx.Value(urgentKey{}) != nil }

// Search describes a booking's hold, or its charge with no hold.
type Search struct {
	BookingID    string
	ChargeAtOnce bool
	Customer     string // if empty, the whole account is searched
	// The intent was most likely made just after Since, and no more than Margin before it.
	Since  time.Time
	Margin time.Duration
	// Final means that the caller will act on finding nothing. Such a search does not resume an
	// earlier one, which may have passed the place where the intent was made later.
	Final bool
}

// Order asks for a hold, or for a charge with no hold.
type Order struct {
	BookingID               string
	Customer, PaymentMethod string
	Amount                  *onecabv1.Money
	ChargeAtOnce            bool
}

// Status is where an intent stands.
type Status int

// The statuses.
const (
	Pending  Status = iota // the provider has yet to decide
	Held                   // and can be captured
	Captured               // once and for all
	Voided                 // by us, or because the hold lapsed
	Declined               // or in need of the rider's authentication
)

// Intent is one attempt to be paid. Its amounts are rounded down where the provider
// has a coarser unit than the currency.
type Intent struct {
	ID           string // empty if the order was declined before an intent was made
	Status       Status
	ChargeAtOnce bool
	Amount       *onecabv1.Money // what was asked for
	Captured     *onecabv1.Money // nil unless the status is Captured
	DeclineCode  string          // the provider's; set if the status is Declined
	VoidedAt     time.Time       // by the provider's clock; zero if unknown
}
