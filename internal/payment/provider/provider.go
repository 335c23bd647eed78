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
// Any error but the three below means that the outcome is unknown. No error holds a
// secret.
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
	// Find reads a booking's intents that were made within a span of time. It never
	// lags, and is slow: it is for when keys can no longer be trusted.
	Find(ctx context.Context, bookingID string, from, to time.Time) ([]Intent, error)
}

var (
	// ErrKeyMismatch means that the key was first used with other parameters.
	ErrKeyMismatch = errors.New("the provider knows this key with other parameters")
	// ErrWrongState means that the intent has moved on; read it before deciding.
	ErrWrongState = errors.New("the intent is not in a state for this")
	// ErrRefused means that a capture took nothing and that repeating it will not
	// help: the amount is out of bounds, say, or the authorization has expired.
	ErrRefused = errors.New("the provider refuses this capture")
)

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
}
