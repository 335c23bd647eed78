// Package stripe is the payment provider that talks to Stripe.
package stripe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	bookingIDKey = "booking_id"
	// callTimeout cuts off a call that hangs. Repeating it with the same key gets the answer.
	callTimeout = 10 * time.Second
)

type adapter struct {
	client *stripego.Client
	scans  *lru.Cache[provider.Search, scan]

	create, capture, cancel, retrieve, list *pacer
}

// New returns a provider that calls Stripe's API at baseURL, which has no default.
// It sends each request once, and no more than callsPerSecond to each endpoint.
func New(baseURL, secretKey string, callsPerSecond float64) provider.Provider {
	backends := stripego.NewBackendsWithConfig(&stripego.BackendConfig{
		URL:               &baseURL,
		HTTPClient:        newHTTPClient(),
		MaxNetworkRetries: new(int64(0)),
		EnableTelemetry:   new(false),
		LeveledLogger:     &stripego.LeveledLogger{Level: stripego.LevelNull},
	})
	scans, _ := lru.New[provider.Search, scan](maxScans) // the size is positive
	return &adapter{
		client: stripego.NewClient(secretKey, stripego.WithBackends(backends)), scans: scans,
		create: newPacer(callsPerSecond), capture: newPacer(callsPerSecond), cancel: newPacer(callsPerSecond),
		retrieve: newPacer(callsPerSecond), list: newPacer(callsPerSecond),
	}
}

func (a *adapter) Authorize(ctx context.Context, key string, order provider.Order) (provider.Intent, error) {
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

	intent, err := callForIntent(ctx, a.create, func(ctx context.Context) (*stripego.PaymentIntent, error) {
		return a.client.V1PaymentIntents.Create(ctx, params)
	})
	if e, ok := errors.AsType[*apiError](err); ok && e.declineCode != "" {
		if intent = declined(order, e.declineCode); e.intentID != "" {
			intent.ID, intent.Amount = e.intentID, fromStripe(amount, order.Amount.GetCurrencyCode())
		}
		return intent, nil
	}
	return intent, err
}

func (a *adapter) Capture(ctx context.Context, key, intentID string, money *onecabv1.Money) (provider.Intent, error) {
	keyed, err := withKey(key)
	if err != nil {
		return provider.Intent{}, err
	}
	amount, refused := toStripe(money)
	if refused != "" {
		return provider.Intent{}, fmt.Errorf("%w: %s", provider.ErrRefused, refused)
	}
	params := &stripego.PaymentIntentCaptureParams{Params: keyed, AmountToCapture: &amount}
	intent, err := callForIntent(ctx, a.capture, func(ctx context.Context) (*stripego.PaymentIntent, error) {
		return a.client.V1PaymentIntents.Capture(ctx, intentID, params)
	})
	if e, ok := errors.AsType[*apiError](err); ok && e.refusesCapture {
		return provider.Intent{}, fmt.Errorf("%w: %s", provider.ErrRefused, e.text)
	}
	return intent, err
}

func (a *adapter) Void(ctx context.Context, key, intentID string) (provider.Intent, error) {
	keyed, err := withKey(key)
	if err != nil {
		return provider.Intent{}, err
	}
	return callForIntent(ctx, a.cancel, func(ctx context.Context) (*stripego.PaymentIntent, error) {
		return a.client.V1PaymentIntents.Cancel(ctx, intentID, &stripego.PaymentIntentCancelParams{Params: keyed})
	})
}

func (a *adapter) Get(ctx context.Context, intentID string) (provider.Intent, error) {
	return callForIntent(ctx, a.retrieve, func(ctx context.Context) (*stripego.PaymentIntent, error) {
		return a.client.V1PaymentIntents.Retrieve(ctx, intentID, nil)
	})
}

// withKey refuses a key that would not reach Stripe as it is given.
func withKey(key string) (stripego.Params, error) {
	if key == "" || len(key) > 255 || key != strings.TrimSpace(key) {
		return stripego.Params{}, errors.New("stripe: an idempotency key must have 1 to 255 bytes and no space around it")
	}
	return stripego.Params{IdempotencyKey: &key}, nil
}

// call makes one request when its endpoint has room for it.
func call[T any](ctx context.Context, endpoint *pacer, request func(context.Context) (T, error)) (answer T, err error) {
	perSecond, err := endpoint.wait(ctx)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if answer, err = request(ctx); err == nil {
		return answer, nil
	}
	if err = translate(ctx, err); errors.Is(err, provider.ErrThrottled) {
		endpoint.refused(perSecond)
	}
	return answer, err
}

func callForIntent(ctx context.Context, endpoint *pacer, request func(context.Context) (*stripego.PaymentIntent, error)) (provider.Intent, error) {
	switch pi, err := call(ctx, endpoint, request); {
	case err != nil:
		return provider.Intent{}, err
	case pi.ID == "":
		return provider.Intent{}, errUnreadable
	default:
		return toIntent(pi), nil
	}
}
