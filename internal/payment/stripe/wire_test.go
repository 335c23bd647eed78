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

	"github.com/onecab/onecab/internal/payment/provider"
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
	_, err := New("", secretKey).Get(t.Context(), "pi_1")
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

func TestOurOwnMistakeIsNoDecline(t *testing.T) {
	p, _ := answering(t, http.StatusBadRequest, errorBody("invalid_request_error", "testmode_charges_only"))
	_, err := p.Authorize(t.Context(), "b", order("b"))
	requireUnknown(t, err)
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
