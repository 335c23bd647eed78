package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

var errUnreadable = errors.New("stripe: the answer could not be read")

// apiError is what is safe to keep of an error of Stripe's. The original is never
// wrapped: its message quotes API keys, and its intent carries a client secret.
type apiError struct {
	text  string
	kind  error // one of package provider's, or nil
	param string
	// intentID names the intent that was made all the same, if any.
	intentID string
	// declineCode is set if the error, as the answer to an order, is a decline.
	declineCode    string
	refusesCapture bool
}

func (e *apiError) Error() string {
	if e.kind != nil {
		return e.kind.Error() + ": " + e.text
	}
	return "stripe: " + e.text
}

func (e *apiError) Unwrap() error { return e.kind }

// translate replaces an error of stripe-go's with one that is safe to log. The library
// quotes any body that it cannot decode.
func translate(ctx context.Context, err error) error {
	if e, ok := errors.AsType[*stripego.Error](err); ok {
		safe := &apiError{text: describe(e), kind: kindOf(e), param: e.Param, refusesCapture: refusesCapture(e)}
		if e.PaymentIntent != nil {
			safe.intentID = e.PaymentIntent.ID
		}
		if refusesOrder(e) {
			safe.declineCode = declineCode(e)
		}
		return safe
	}
	if ctx.Err() != nil {
		return fmt.Errorf("stripe: %w", ctx.Err())
	}
	if e, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("stripe: %w", e.Err)
	}
	return errUnreadable
}

func kindOf(e *stripego.Error) error {
	switch {
	case e.HTTPStatusCode == http.StatusTooManyRequests, e.Code == stripego.ErrorCodeRateLimit, e.Code == stripego.ErrorCodeLockTimeout:
		return provider.ErrThrottled
	case e.HTTPStatusCode >= http.StatusInternalServerError:
		return provider.ErrInternal
	case e.HTTPStatusCode == http.StatusBadRequest && e.Type == stripego.ErrorTypeIdempotency && e.Code != stripego.ErrorCodeIdempotencyKeyInUse:
		return provider.ErrKeyMismatch
	case isAboutPayment(e) && e.Code == stripego.ErrorCodePaymentIntentUnexpectedState:
		return provider.ErrWrongState
	}
	return nil
}

// describe leaves the message out; the request ID finds it in Stripe's dashboard.
func describe(e *stripego.Error) string {
	text := fmt.Sprintf("HTTP %d %s %s %s %s", e.HTTPStatusCode, e.Type, e.Code, e.Param, e.RequestID)
	return strings.Join(strings.Fields(text), " ")
}

// Stripe's error codes, by their beginnings.
var (
	// ourCodes blame the account, its key, its traffic or the form of the request.
	ourCodes = []string{
		"account_", "api_key_", "platform_", "secret_key_required", "testmode_charges_only", "livemode_mismatch", "tls_version_unsupported",
		"payment_method_unactivated", "payment_method_configuration_failures", "parameter_unknown",
		"rate_limit", "payment_intent_rate_limit_exceeded", "lock_timeout", "idempotency_key_in_use",
	}
	// orderCodes blame the card, its customer or the amount, even if they name no parameter.
	orderCodes = []string{
		"payment_method_", "card_", "amount_too_", "charge_exceeds_", "invalid_charge_amount", "expired_card", "invalid_card_type",
		"resource_missing", "missing", "token_already_used", "authentication_required", "india_recurring_payment_mandate_canceled",
		"payment_intent_action_required", "payment_intent_authentication_failure", "payment_intent_incompatible_payment_method",
		"payment_intent_mandate_invalid", "payment_intent_payment_attempt_",
	}
	orderParams = []string{"amount", "currency", "customer", "payment_method"}
)

// Many errors have no code, and only their message says whether our account is at fault.
var (
	aboutUs  = regexp.MustCompile(`(?i)\b(your|this|the) (stripe )?account\b|\bapi (key|version)|\bpermissions?\b|\bidempoten|\bactivated?\b|\bTLS\b`)
	wrongKey = regexp.MustCompile(`(?i)exists in live mode, but a test mode key`)
)

func hasCode(e *stripego.Error, among []string) bool {
	return slices.ContainsFunc(among, func(prefix string) bool { return strings.HasPrefix(string(e.Code), prefix) })
}

// isAboutPayment reports whether Stripe judged the payment itself, as opposed to being
// busy, broken, or unwilling to talk to us.
func isAboutPayment(e *stripego.Error) bool {
	switch status := e.HTTPStatusCode; {
	case status != http.StatusBadRequest && status != http.StatusPaymentRequired && status != http.StatusNotFound:
		return false
	case e.Type == stripego.ErrorTypeCard:
		return e.Code != stripego.ErrorCodeTestmodeChargesOnly
	case hasCode(e, ourCodes), wrongKey.MatchString(e.Msg), e.Code == "" && e.Param == "" && aboutUs.MatchString(e.Msg):
		return false
	}
	return e.Type == stripego.ErrorTypeInvalidRequest || e.HTTPStatusCode == http.StatusPaymentRequired
}

// refusesOrder tells a fault in the rider's order from one in our account or our
// request, which must not cancel anybody's ride.
func refusesOrder(e *stripego.Error) bool {
	switch {
	case !isAboutPayment(e):
		return false
	case e.HTTPStatusCode == http.StatusPaymentRequired, e.Type == stripego.ErrorTypeCard, hasCode(e, orderCodes):
		return true
	case e.Param != "":
		return slices.Contains(orderParams, e.Param)
	}
	return e.Code == "" && e.HTTPStatusCode == http.StatusBadRequest // as for a card that was detached or used up
}

// refusesCapture does not count a missing intent: the API key may be another account's, and
// the hold may still exist.
func refusesCapture(e *stripego.Error) bool {
	return isAboutPayment(e) && e.HTTPStatusCode != http.StatusNotFound &&
		e.Code != stripego.ErrorCodePaymentIntentUnexpectedState
}

// declineCode picks the most telling code. Some refusals name only a parameter, or nothing.
func declineCode(e *stripego.Error) string {
	if e.Code == stripego.ErrorCodeAuthenticationRequired {
		return authenticationRequired // whatever the decline code, the rider can fix this one
	}
	return cmp.Or(string(e.DeclineCode), string(e.Code), "invalid_"+cmp.Or(e.Param, "request"))
}
