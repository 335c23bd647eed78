package stripe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const secretKey = "sk_test_hunter2"

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func money(currency string, amount int64) *onecabv1.Money {
	return &onecabv1.Money{CurrencyCode: currency, AmountMinor: amount}
}

func usd(cents int64) *onecabv1.Money { return money("USD", cents) }

func order(bookingID string) provider.Order {
	return provider.Order{BookingID: bookingID, Customer: "cus_1", PaymentMethod: sandbox.CardVisa, Amount: usd(2000)}
}

func connect(t *testing.T, h http.Handler) provider.Provider {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return New(server.URL, secretKey, 1e6)
}

func newSandbox(t *testing.T) *sandbox.Sandbox {
	box, err := sandbox.New(sandbox.Options{Now: func() time.Time { return start }})
	require.NoError(t, err)
	return box
}

func setup(t *testing.T) (provider.Provider, *sandbox.Sandbox) {
	box := newSandbox(t)
	return connect(t, box), box
}

func hold(t *testing.T, p provider.Provider, bookingID string) provider.Intent {
	t.Helper()
	intent, err := p.Authorize(t.Context(), bookingID, order(bookingID))
	require.NoError(t, err)
	require.Equal(t, provider.Held, intent.Status)
	return intent
}

func get(t *testing.T, p provider.Provider, id string) provider.Intent {
	t.Helper()
	intent, err := p.Get(t.Context(), id)
	require.NoError(t, err)
	return intent
}

func TestHoldIsCapturedOnce(t *testing.T) {
	p, box := setup(t)
	id := hold(t, p, "b").ID
	want := provider.Intent{ID: id, Status: provider.Captured, Amount: usd(2000), Captured: usd(1500)}
	for range 2 {
		got, err := p.Capture(t.Context(), "b/capture", id, usd(1500))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	_, err := p.Capture(t.Context(), "another", id, usd(1500))
	require.ErrorIs(t, err, provider.ErrWrongState)
	_, err = p.Void(t.Context(), "b/void", id)
	require.ErrorIs(t, err, provider.ErrWrongState)

	require.Equal(t, id, hold(t, p, "b").ID, "a replay gives the old answer")
	require.Equal(t, want, get(t, p, id))
	ledger := box.Intents()
	require.Len(t, ledger, 1)
	require.Equal(t, "b", ledger[0].BookingID)
	require.EqualValues(t, 1500, ledger[0].AmountReceived)
}

func TestVoidedHoldCannotBeCaptured(t *testing.T) {
	p, _ := setup(t)
	id := hold(t, p, "b").ID
	voided, err := p.Void(t.Context(), "b/void", id)
	require.NoError(t, err)
	require.Equal(t, provider.Intent{ID: id, Status: provider.Voided, Amount: usd(2000), VoidedAt: start}, voided)
	_, err = p.Capture(t.Context(), "b/capture", id, usd(100))
	require.ErrorIs(t, err, provider.ErrWrongState)
}

func TestChargeAtOnce(t *testing.T) {
	p, _ := setup(t)
	o := order("b")
	o.ChargeAtOnce, o.Customer = true, ""
	got, err := p.Authorize(t.Context(), "b/charge", o)
	require.NoError(t, err)
	require.Equal(t, provider.Intent{ID: got.ID, Status: provider.Captured, ChargeAtOnce: true, Amount: usd(2000), Captured: usd(2000)}, got)
}

func TestDeclinedCards(t *testing.T) {
	for card, code := range map[string]string{
		sandbox.CardDeclined:               "generic_decline",
		sandbox.CardInsufficientFunds:      "insufficient_funds",
		sandbox.CardAuthenticationRequired: "authentication_required",
	} {
		for _, atOnce := range []bool{false, true} {
			t.Run(fmt.Sprint(code, "/", atOnce), func(t *testing.T) {
				p, box := setup(t)
				got, err := p.Authorize(t.Context(), "b", provider.Order{BookingID: "b", PaymentMethod: card, Amount: usd(2000), ChargeAtOnce: atOnce})
				require.NoError(t, err)
				stored := box.Intents()[0]
				require.Equal(t, sandbox.Declined, stored.Status)
				want := provider.Intent{ID: stored.ID, Status: provider.Declined, ChargeAtOnce: atOnce, Amount: usd(2000), DeclineCode: code}
				require.Equal(t, want, got)
				require.Equal(t, want, get(t, p, got.ID))

				voided, err := p.Void(t.Context(), "b/void", got.ID)
				require.NoError(t, err)
				require.Equal(t, provider.Voided, voided.Status)
			})
		}
	}
}

func TestRefusedOrdersAreDeclined(t *testing.T) {
	p, box := setup(t)
	for _, c := range []struct {
		code  string
		order provider.Order
	}{
		{"resource_missing", provider.Order{PaymentMethod: "pm_unknown", Amount: usd(2000)}},
		{"resource_missing", provider.Order{PaymentMethod: sandbox.CardVisa, Customer: sandbox.UnknownCustomer, Amount: usd(2000)}},
		{"invalid_request", provider.Order{PaymentMethod: sandbox.CardDetached, Amount: usd(2000)}},
		{"invalid_payment_method", provider.Order{PaymentMethod: sandbox.CardOfAnotherCustomer, Amount: usd(2000)}},
		{"parameter_missing", provider.Order{Amount: usd(2000)}},
		{"amount_too_small", provider.Order{PaymentMethod: sandbox.CardVisa, Amount: usd(49)}},
		{"amount_too_small", provider.Order{PaymentMethod: sandbox.CardVisa, Amount: usd(-1)}},
		{"amount_too_large", provider.Order{PaymentMethod: sandbox.CardVisa, Amount: usd(100_000_000)}},
		{"amount_too_large", provider.Order{PaymentMethod: sandbox.CardVisa, Amount: money("ISK", 1<<62)}},
		{"invalid_currency", provider.Order{PaymentMethod: sandbox.CardVisa, Amount: money("ZZZ", 2000)}},
		{"invalid_currency", provider.Order{PaymentMethod: sandbox.CardVisa, Amount: money("IQD", 2000)}},
		{"invalid_currency", provider.Order{PaymentMethod: sandbox.CardVisa}},
	} {
		got, err := p.Authorize(t.Context(), "b", c.order)
		require.NoError(t, err, c)
		require.Equal(t, provider.Intent{Status: provider.Declined, Amount: c.order.Amount, DeclineCode: c.code}, got)
	}
	require.Empty(t, box.Intents())
	hold(t, p, "b") // none of them used the key up
}

func TestRefusedCaptureLeavesTheHold(t *testing.T) {
	p, _ := setup(t)
	id := hold(t, p, "b").ID
	for _, amount := range []*onecabv1.Money{nil, usd(0), usd(49), usd(2001)} {
		_, err := p.Capture(t.Context(), "b/capture", id, amount)
		require.ErrorIs(t, err, provider.ErrRefused, amount)
	}
	require.Equal(t, provider.Held, get(t, p, id).Status)

	_, err := p.Capture(t.Context(), "b/capture", "pi_unknown", usd(100))
	requireUnknown(t, err)
}

func TestKeyMismatch(t *testing.T) {
	p, box := setup(t)
	id := hold(t, p, "b").ID
	dearer := order("b")
	dearer.Amount = usd(2001)
	_, err := p.Authorize(t.Context(), "b", dearer)
	require.ErrorIs(t, err, provider.ErrKeyMismatch)
	_, err = p.Capture(t.Context(), "b", id, usd(100))
	require.ErrorIs(t, err, provider.ErrKeyMismatch)
	require.Len(t, box.Intents(), 1)

	_, err = p.Void(t.Context(), "void", id)
	require.NoError(t, err)
	_, err = p.Void(t.Context(), "void", hold(t, p, "c").ID)
	require.ErrorIs(t, err, provider.ErrKeyMismatch)
}

func TestKeysAndHoldsExpire(t *testing.T) {
	p, box := setup(t)
	id := hold(t, p, "b").ID
	box.Advance(24*time.Hour - time.Second)
	require.Equal(t, id, hold(t, p, "b").ID)
	box.Advance(time.Second)
	require.NotEqual(t, id, hold(t, p, "b").ID)

	box.Advance(6*24*time.Hour - time.Second)
	require.Equal(t, provider.Held, get(t, p, id).Status)
	box.Advance(time.Second)
	require.Equal(t, provider.Voided, get(t, p, id).Status)
	require.True(t, box.Intents()[0].Lapsed)
	_, err := p.Capture(t.Context(), "b/capture", id, usd(100))
	require.ErrorIs(t, err, provider.ErrWrongState)
}

func TestACardWithoutACustomerIsGoodOnce(t *testing.T) {
	p, _ := setup(t)
	once := provider.Order{PaymentMethod: sandbox.SingleUsePrefix + "a", Amount: usd(2000)}
	for _, c := range []struct {
		key  string
		want provider.Status
	}{{"first", provider.Held}, {"first", provider.Held}, {"second", provider.Declined}} {
		got, err := p.Authorize(t.Context(), c.key, once)
		require.NoError(t, err)
		require.Equal(t, c.want, got.Status, c.key)
	}
}
