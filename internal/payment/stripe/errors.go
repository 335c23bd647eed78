package stripe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/internal/payment/provider"
)

var errUnreadable = errors.New("stripe: the answer could not be read")

// translate replaces an error of stripe-go's with one that is safe to log. The
// original is never wrapped: Stripe's messages quote API keys, its intents carry
// client secrets, and the library quotes any body that it cannot decode.
func translate(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*stripego.Error](err); ok {
		switch {
		case e.HTTPStatusCode == http.StatusBadRequest && e.Type == stripego.ErrorTypeIdempotency:
			return fmt.Errorf("%w: %s", provider.ErrKeyMismatch, describe(e))
		case definite(e) && e.Code == stripego.ErrorCodePaymentIntentUnexpectedState:
			return fmt.Errorf("%w: %s", provider.ErrWrongState, describe(e))
		}
		return fmt.Errorf("stripe: %s", describe(e))
	}
	if ctx.Err() != nil {
		return fmt.Errorf("stripe: %w", ctx.Err())
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("stripe: %w", e.Err)
	}
	return errUnreadable
}

// describe leaves the message out; the request ID finds it in Stripe's dashboard.
func describe(e *stripego.Error) string {
	text := fmt.Sprintf("HTTP %d %s %s %s %s", e.HTTPStatusCode, e.Type, e.Code, e.Param, e.RequestID)
	return strings.Join(strings.Fields(text), " ")
}

// definite reports whether Stripe judged the request itself, as opposed to being
// busy, broken, or unwilling to talk to us.
func definite(e *stripego.Error) bool {
	switch e.HTTPStatusCode {
	case http.StatusPaymentRequired:
		return true
	case http.StatusBadRequest, http.StatusNotFound:
		return e.Type == stripego.ErrorTypeInvalidRequest && e.Code != stripego.ErrorCodeRateLimit
	}
	return false
}

// refusesOrder tells a fault in the rider's order from one in our account or our
// request, which must not cancel anybody's ride.
func refusesOrder(e *stripego.Error) bool {
	if !definite(e) {
		return false
	}
	switch e.Param {
	case "amount", "currency", "customer", "payment_method":
		return true
	}
	return e.HTTPStatusCode == http.StatusPaymentRequired ||
		e.Code == stripego.ErrorCodeAmountTooSmall || e.Code == stripego.ErrorCodeAmountTooLarge ||
		e.Code == stripego.ErrorCodeAuthenticationRequired
}

// refusesCapture does not count a missing intent: with another account's API key
// the hold is out of sight, not gone.
func refusesCapture(e *stripego.Error) bool {
	return definite(e) && e.HTTPStatusCode != http.StatusNotFound &&
		e.Code != stripego.ErrorCodePaymentIntentUnexpectedState
}
