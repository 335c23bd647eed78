// Package stripe is the payment provider that talks to Stripe.
package stripe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/internal/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	bookingIDKey = "booking_id"
	largestPage  = 100
)

type adapter struct{ client *stripego.Client }

// New returns a provider that calls Stripe's API at baseURL, which has no default.
// It sends each request once, and waits for as long as the context allows.
func New(baseURL, secretKey string) provider.Provider {
	backends := stripego.NewBackendsWithConfig(&stripego.BackendConfig{
		URL:               &baseURL,
		HTTPClient:        newHTTPClient(),
		MaxNetworkRetries: new(int64(0)),
		EnableTelemetry:   new(false),
		LeveledLogger:     &stripego.LeveledLogger{Level: stripego.LevelNull},
	})
	return adapter{stripego.NewClient(secretKey, stripego.WithBackends(backends))}
}

func (a adapter) Authorize(ctx context.Context, key string, order provider.Order) (provider.Intent, error) {
	keyed, err := withKey(key)
	if err != nil {
		return provider.Intent{}, err
	}
	amount, refused := toStripe(order.Amount)
	if refused != "" {
		return declined(order, refused), nil
	}
	// Changing these parameters turns every retry across an upgrade into a mismatch.
	params := &stripego.PaymentIntentCreateParams{
		Params:             keyed,
		Amount:             &amount,
		Currency:           new(strings.ToLower(order.Amount.GetCurrencyCode())),
		PaymentMethod:      &order.PaymentMethod,
		PaymentMethodTypes: []*string{new("card")},
		Confirm:            new(true),
		Metadata:           map[string]string{bookingIDKey: order.BookingID},
	}
	if order.Customer != "" {
		params.Customer = &order.Customer
	}
	// Either way a card that asks for authentication fails instead of waiting for it.
	if order.ChargeAtOnce {
		params.CaptureMethod, params.OffSession = new("automatic"), new(true)
	} else {
		params.CaptureMethod, params.ErrorOnRequiresAction = new("manual"), new(true)
	}

	pi, err := a.client.V1PaymentIntents.Create(ctx, params)
	if e, ok := errors.AsType[*stripego.Error](err); ok && refusesOrder(e) {
		intent := declined(order, declineCode(e))
		if e.PaymentIntent != nil {
			intent.ID, intent.Amount = e.PaymentIntent.ID, fromStripe(amount, order.Amount.GetCurrencyCode())
		}
		return intent, nil
	}
	return result(ctx, pi, err)
}

func (a adapter) Capture(ctx context.Context, key, intentID string, money *onecabv1.Money) (provider.Intent, error) {
	keyed, err := withKey(key)
	if err != nil {
		return provider.Intent{}, err
	}
	amount, refused := toStripe(money)
	if refused != "" {
		return provider.Intent{}, fmt.Errorf("%w: %s", provider.ErrRefused, refused)
	}
	params := &stripego.PaymentIntentCaptureParams{Params: keyed, AmountToCapture: &amount}
	pi, err := a.client.V1PaymentIntents.Capture(ctx, intentID, params)
	if e, ok := errors.AsType[*stripego.Error](err); ok && refusesCapture(e) {
		return provider.Intent{}, fmt.Errorf("%w: %s", provider.ErrRefused, describe(e))
	}
	return result(ctx, pi, err)
}

func (a adapter) Void(ctx context.Context, key, intentID string) (provider.Intent, error) {
	keyed, err := withKey(key)
	if err != nil {
		return provider.Intent{}, err
	}
	pi, err := a.client.V1PaymentIntents.Cancel(ctx, intentID, &stripego.PaymentIntentCancelParams{Params: keyed})
	return result(ctx, pi, err)
}

func (a adapter) Get(ctx context.Context, intentID string) (provider.Intent, error) {
	pi, err := a.client.V1PaymentIntents.Retrieve(ctx, intentID, nil)
	return result(ctx, pi, err)
}

// Find pages through the whole span, newest first. Stripe's search could filter by
// metadata, but lags by up to an hour.
func (a adapter) Find(ctx context.Context, bookingID string, from, to time.Time) ([]provider.Intent, error) {
	params := &stripego.PaymentIntentListParams{
		ListParams:   stripego.ListParams{Limit: new(int64(largestPage))},
		CreatedRange: &stripego.RangeQueryParams{GreaterThanOrEqual: max(from.Unix(), 0), LesserThanOrEqual: to.Unix()},
	}
	var found []provider.Intent
	for pi, err := range a.client.V1PaymentIntents.List(ctx, params).All(ctx) {
		if err != nil {
			return nil, translate(ctx, err)
		}
		if pi.Metadata[bookingIDKey] == bookingID {
			found = append(found, toIntent(pi))
		}
	}
	return found, nil
}

// withKey refuses a key that would not reach Stripe as it is given.
func withKey(key string) (stripego.Params, error) {
	if key == "" || len(key) > 255 || key != strings.TrimSpace(key) {
		return stripego.Params{}, errors.New("stripe: an idempotency key must have 1 to 255 bytes and no space around it")
	}
	return stripego.Params{IdempotencyKey: &key}, nil
}

func result(ctx context.Context, pi *stripego.PaymentIntent, err error) (provider.Intent, error) {
	switch {
	case err != nil:
		return provider.Intent{}, translate(ctx, err)
	case pi.ID == "":
		return provider.Intent{}, errUnreadable
	}
	return toIntent(pi), nil
}
