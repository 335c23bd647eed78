package stripe

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

// answering gives answers that Stripe can give and the sandbox does not.
func answering(t *testing.T, status int, body string) (provider.Provider, *atomic.Int32) {
	var calls atomic.Int32
	return connect(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Stripe-Should-Retry", "true")
		w.Header().Set("Location", "/v1/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})), &calls
}

func errorBody(kind, code string) string {
	return fmt.Sprintf(`{"error": {"type": %q, "code": %q, "message": "Key %s, or sk_test_***ter2",
		"payment_intent": {"id": "pi_1", "client_secret": "pi_1_secret_ter2"}}}`, kind, code, secretKey)
}

func TestHoldOnTheWire(t *testing.T) {
	box := newSandbox(t)
	p := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseForm())
		assert.Equal(t, url.Values{
			"amount": {"2000"}, "currency": {"usd"}, "customer": {"cus_1"}, "metadata[booking_id]": {"b"},
			"payment_method": {"pm_card_visa"}, "payment_method_types[0]": {"card"},
			"capture_method": {"manual"}, "confirm": {"true"}, "error_on_requires_action": {"true"},
		}, r.Form)
		assert.Equal(t, []string{"b"}, r.Header.Values("Idempotency-Key"))
		assert.Equal(t, "Bearer "+secretKey, r.Header.Get("Authorization"))
		assert.Empty(t, r.Header.Get("X-Stripe-Client-Telemetry"))
		box.ServeHTTP(w, r)
	}))
	hold(t, p, "b")
	hold(t, p, "b") // telemetry would report the first call in the second
}

func TestUnusableKeysAreNotSent(t *testing.T) {
	p, calls := answering(t, http.StatusOK, `{"id": "pi_1"}`)
	for _, key := range []string{"", " b", strings.Repeat("b", 256)} {
		_, authorize := p.Authorize(t.Context(), key, order("b"))
		_, capture := p.Capture(t.Context(), key, "pi_1", usd(100))
		_, void := p.Void(t.Context(), key, "pi_1")
		for _, err := range []error{authorize, capture, void} {
			require.ErrorContains(t, err, "idempotency key")
		}
	}
	require.Zero(t, calls.Load())
}

func TestNoDefaultAddress(t *testing.T) {
	_, err := New("", secretKey, 1).Get(t.Context(), "pi_1")
	require.ErrorContains(t, err, "unsupported protocol scheme")
}

func TestFailuresAreUnknownAndHoldNoSecret(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
	}{
		{200, `{}`},
		{200, `{"id": ` + secretKey},
		{302, `{"id": "pi_1"}`},
		{400, errorBody("invalid_request_error", "rate_limit")},
		{401, errorBody("invalid_request_error", "api_key_expired")},
		{403, errorBody("invalid_request_error", "")},
		{404, errorBody("invalid_request_error", "")},
		{409, errorBody("idempotency_error", "idempotency_key_in_use")},
		{429, errorBody("invalid_request_error", "lock_timeout")},
		{500, errorBody("api_error", "")},
		{502, `{"authorization": "` + secretKey + `"}`},
	} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			p, calls := answering(t, c.status, c.body)
			_, authorize := p.Authorize(t.Context(), "b", order("b"))
			_, capture := p.Capture(t.Context(), "b", "pi_1", usd(100))
			_, void := p.Void(t.Context(), "b", "pi_1")
			_, read := p.Get(t.Context(), "pi_1")
			for _, err := range []error{authorize, capture, void, read} {
				requireUnknown(t, err)
				for ; err != nil; err = errors.Unwrap(err) {
					require.NotContains(t, fmt.Sprintf("%v %#v", err, err), "ter2")
				}
			}
			require.EqualValues(t, 4, calls.Load())
		})
	}
}

// The library binds its logger to the process's own output, so this needs another process.
func TestNothingIsLogged(t *testing.T) {
	const test = "TestFailuresAreUnknownAndHoldNoSecret"
	output, err := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+test+"$").CombinedOutput()
	require.NoError(t, err)
	require.Contains(t, string(output), "--- PASS: "+test)
	require.NotRegexp(t, `ter2|\[(DEBUG|INFO|WARN|ERROR)\]`, string(output))
}

func TestWhoseFaultARefusalIs(t *testing.T) {
	const invalid, ours = "invalid_request_error", ""
	for _, c := range []struct {
		status                     int
		kind, code, param, message string
		declineCode                string
	}{
		{400, invalid, "", "", "The provided PaymentMethod was shared with a connected account without Customer attachment, or was detached.", "invalid_request"},
		{400, invalid, "", "", "The provided PaymentMethod does not belong to the Customer you supplied.", "invalid_request"},
		{400, invalid, "", "currency", "Your account does not support this currency.", "invalid_currency"},
		{400, invalid, "resource_missing", "", "No such PaymentMethod: 'pm_1'", "resource_missing"},
		{404, invalid, "resource_missing", "customer", "No such customer: 'cus_1'", "resource_missing"},
		{400, invalid, "amount_too_small", "", "", "amount_too_small"},
		{400, invalid, "payment_method_unexpected_state", "", "", "payment_method_unexpected_state"},
		{400, invalid, "payment_intent_incompatible_payment_method", "", "", "payment_intent_incompatible_payment_method"},
		{400, "card_error", "expired_card", "exp_month", "", "expired_card"},

		{400, invalid, "testmode_charges_only", "", "", ours},
		{400, invalid, "", "", "Your account cannot currently make live charges.", ours},
		{400, invalid, "", "", "Invalid Stripe API version: 1", ours},
		{400, invalid, "payment_method_unactivated", "payment_method", "", ours},
		{400, invalid, "parameter_unknown", "customer", "", ours},
		{400, invalid, "resource_missing", "customer", "No such customer; a similar object exists in live mode, but a test mode key was used.", ours},
		{400, "idempotency_error", "", "", "", ours},
		{402, invalid, "account_invalid", "", "", ours},
		{401, invalid, "", "", "", ours},
		{403, invalid, "", "customer", "", ours},
	} {
		p, _ := answering(t, c.status, fmt.Sprintf(`{"error": {"type": %q, "code": %q, "param": %q, "message": %q}}`, c.kind, c.code, c.param, c.message))
		intent, err := p.Authorize(t.Context(), "b", order("b"))
		assert.Equal(t, c.declineCode, intent.DeclineCode, c)
		assert.Equal(t, c.declineCode == ours, err != nil, c)
		if c.declineCode == ours {
			_, err = p.Capture(t.Context(), "b", "pi_1", usd(100))
			assert.NotErrorIs(t, err, provider.ErrRefused, "a hold is not given up for %v", c)
		}
	}
}

func TestExpiredAuthorizationIsRefused(t *testing.T) {
	p, _ := answering(t, http.StatusBadRequest, errorBody("invalid_request_error", "charge_expired_for_capture"))
	_, err := p.Capture(t.Context(), "b", "pi_1", usd(100))
	require.ErrorIs(t, err, provider.ErrRefused)
	require.NotContains(t, err.Error(), "ter2")
}

func TestUndecidedIntents(t *testing.T) {
	p, _ := answering(t, http.StatusOK, `{"id": "pi_1", "status": "processing"}`)
	require.Equal(t, provider.Pending, get(t, p, "pi_1").Status)

	p, _ = answering(t, http.StatusOK, `{"id": "pi_1", "status": "requires_action"}`)
	intent := get(t, p, "pi_1")
	require.Equal(t, provider.Declined, intent.Status)
	require.Equal(t, "authentication_required", intent.DeclineCode)
}
