// Package payment_test runs paid rides on a cluster, and holds what the bookings
// say against the sandbox provider's ledger.
package payment_test

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/money"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestMain(m *testing.M) { tc.Main(m) }

func amount(text string) *onecabv1.Money {
	m, _ := money.Parse(text) // "" is no amount
	return m
}

func byCard(rider, card, estimate string) *onecabv1.BookRideRequest {
	req := tc.Request("bom", rider, "key")
	req.EstimatedFare, req.Card = amount(estimate), &onecabv1.Card{PaymentMethod: card}
	return req
}

// ledger sums up the provider's intents for a booking, oldest first.
func ledger(c *tc.Cluster, id string) (intents []string) {
	for _, in := range c.Sandbox.Intents() {
		if in.BookingID == id {
			intents = append(intents, fmt.Sprint(in.Status, " ", in.AmountReceived, "/", in.Amount, " ", in.Currency))
		}
	}
	return intents
}

func awaitPayment(in tc.Caller, id string, state booking.PaymentState) *onecabv1.Booking {
	in.T.Helper()
	return in.Await(id, func(b *onecabv1.Booking) bool { return b.GetPayment().GetState() == state })
}

// ride drives a booking to its end with a driver of its own.
func ride(in tc.Caller, id, fare string) {
	in.T.Helper()
	driver := in.Driver("bom", "driver of "+id, 0)
	driver.Take(id)
	driver.Begin(id)
	_, err := in.API.GoOffline(tc.Context(in.T), &onecabv1.GoOfflineRequest{DriverId: driver.ID, CityId: "bom"})
	require.NoError(in.T, err)
	driver.Complete(id, amount(fare))
}

// stall holds the first call of an operation, before or after the provider acts,
// until it is released.
func stall(t *testing.T, c *tc.Cluster, op sandbox.Op, afterActing bool) (reached <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	wait := func() {
		close(arrived)
		<-released
	}
	var taken atomic.Bool
	c.Sandbox.SetFaults(func(call sandbox.Call) (fault sandbox.Fault) {
		switch {
		case call.Op != op || taken.Swap(true):
		case afterActing:
			fault.BeforeReply = wait
		default:
			wait()
		}
		return fault
	})
	return arrived, release
}

func TestHowRidesAreSettled(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	in := c.In(tc.India)
	for _, story := range []struct {
		name, estimate, fare, fee string
		state                     booking.PaymentState
		outstanding               string
		ledger                    []string
	}{
		{"at the estimate", "10.01 USD", "10.01 USD", "", booking.Captured, "", []string{"succeeded 1001/1202 usd"}},
		{"above the hold", "10 USD", "15 USD", "", booking.Captured, "3.00 USD", []string{"succeeded 1200/1200 usd"}},
		{"without decimals", "900 JPY", "1000 JPY", "", booking.Captured, "", []string{"succeeded 1000/1080 jpy"}},
		{"without decimals but for Stripe", "900 ISK", "950 ISK", "", booking.Captured, "", []string{"succeeded 95000/108000 isk"}},
		{"free after all", "10 USD", "0 USD", "", booking.Voided, "", []string{"canceled 0/1200 usd"}},
		{"cancelled", "10 USD", "", "", booking.Voided, "", []string{"canceled 0/1200 usd"}},
		{"cancelled late", "10 USD", "", "4 USD", booking.Captured, "", []string{"succeeded 400/1200 usd"}},
	} {
		id := in.Send(byCard(story.name, sandbox.CardVisa, story.estimate)).GetId()
		if story.fare != "" {
			ride(in, id, story.fare)
		} else {
			_, err := in.API.CancelBooking(tc.Context(t), &onecabv1.CancelBookingRequest{BookingId: id, Fee: amount(story.fee)})
			require.NoError(t, err)
		}
		paid := awaitPayment(in, id, story.state).GetPayment()
		require.Equal(t, story.ledger, ledger(c, id), story.name)
		require.Equal(t, amount(story.outstanding).String(), paid.GetOutstanding().String(), story.name)
	}

	waiting := in.Driver("bom", "waiting", 0)
	for card, code := range map[string]string{
		sandbox.CardDeclined: "generic_decline", sandbox.CardAuthenticationRequired: "authentication_required", "pm_unheard_of": "resource_missing",
		sandbox.CardDetached: "invalid_request",
	} {
		b := in.AwaitState(in.Send(byCard(card, card, "10 USD")).GetId(), booking.Cancelled)
		require.Equal(t, []any{booking.CardDeclined, code, int32(2)}, []any{b.GetCancelReason(), b.GetPayment().GetDeclineCode(), b.GetRevision()})
	}
	require.Nil(t, waiting.Beat().GetOffer())
}

func TestACancelThatOvertakesASlowHoldLeavesNothingHeld(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	in := c.In(tc.India)
	reached, release := stall(t, c, sandbox.Authorize, false)
	driver := in.Driver("bom", "driver", 0)
	id := in.Send(byCard("rider", sandbox.CardVisa, "10 USD")).GetId()
	<-reached
	driver.Take(in.Book("bom", "paying elsewhere", "key").GetId()) // ahead of the older ride, which has no hold yet
	in.Cancel(id)
	release()
	awaitPayment(in, id, booking.Voided)
	require.Equal(t, []string{"canceled 0/1200 usd"}, ledger(c, id))
}

func TestALostReplyOrAStored500ChargesOnce(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	in := c.In(tc.India)
	for name, fault := range map[string]sandbox.Fault{"lost": {DropReply: true}, "stored": {FailAfter: true}, "away": {Unavailable: true}} {
		var seen sync.Map
		c.Sandbox.SetFaults(func(call sandbox.Call) sandbox.Fault {
			if _, again := seen.LoadOrStore(call.Op, true); again {
				return sandbox.Fault{}
			}
			return fault
		})
		id := in.Send(byCard(name, sandbox.CardVisa, "10 USD")).GetId()
		ride(in, id, "9 USD")
		awaitPayment(in, id, booking.Captured)
		require.Equal(t, []string{"succeeded 900/1200 usd"}, ledger(c, id), name)
	}
}

func TestANodeKilledAtAnyStepCarriesOn(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	in := c.In(tc.India)
	for _, afterActing := range []bool{false, true} {
		for _, op := range []sandbox.Op{sandbox.Authorize, sandbox.Capture, sandbox.Void} {
			reached, release := stall(t, c, op, afterActing)
			crashAt := func(at sandbox.Op) {
				if at == op {
					<-reached
					c.Node(tc.India).Kill()
					release()
					c.Node(tc.India).Start()
				}
			}
			id := in.Send(byCard(fmt.Sprint(op, afterActing), sandbox.CardVisa, "10 USD")).GetId()
			crashAt(sandbox.Authorize)
			state, want := booking.Captured, "succeeded 900/1200 usd"
			if op == sandbox.Void {
				state, want = booking.Voided, "canceled 0/1200 usd"
				awaitPayment(in, id, booking.Held)
				in.Cancel(id)
			} else {
				ride(in, id, "9 USD")
			}
			crashAt(sandbox.Capture)
			crashAt(sandbox.Void)
			awaitPayment(in, id, state)
			require.Equal(t, []string{want}, ledger(c, id), "%s, after acting: %v", op, afterActing)
		}
	}
}

func TestARideWhoseHoldLapsedIsChargedOnce(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	in := c.In(tc.India)
	id := in.Send(byCard("rider", sandbox.CardVisa, "10 USD")).GetId()
	awaitPayment(in, id, booking.Held)
	c.Sandbox.Advance(sandbox.HoldLifetime + 1)
	ride(in, id, "15 USD")
	require.Nil(t, awaitPayment(in, id, booking.Captured).GetPayment().GetOutstanding())
	require.Equal(t, []string{"canceled 0/1200 usd", "succeeded 1500/1500 usd"}, ledger(c, id))
}

func TestAnAbsentProviderShowsAndHoldsUpOnlyCards(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	in, node := c.In(tc.India), c.Node(tc.India)
	c.Sandbox.SetFaults(func(sandbox.Call) sandbox.Fault { return sandbox.Fault{Unavailable: true} })
	id := in.Send(byCard("rider", sandbox.CardVisa, "10 USD")).GetId()
	ride(in, in.Book("bom", "paying elsewhere", "key").GetId(), "5 USD")
	tc.Await(t, func(t *assert.CollectT) { require.Contains(t, c.Run("status").Stdout, "PAYMENT_PROVIDER_FAILING") })
	require.Equal(t, 1.0, node.Metric(t, "onecab_unsettled_holds"))
	require.Positive(t, node.Metric(t, "onecab_payment_steps_total", `outcome="unknown"`))

	c.Sandbox.SetFaults(nil)
	awaitPayment(in, id, booking.Held)
	tc.Await(t, func(t *assert.CollectT) { require.NotContains(t, c.Run("status").Stdout, "ALARM") })
	require.NotContains(t, node.Log(), "sk_test")
}

func TestARealCityNeverUsesTheSandbox(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1})
	topology, err := os.ReadFile(c.Dir.Path("topology.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(c.Dir.Path("topology.yaml"), bytes.ReplaceAll(topology, []byte("test: true"), []byte("test: false")), 0o600))
	c.Node(tc.India).Stop()
	c.Node(tc.India).Start()
	_, err = c.At(tc.India).BookRide(tc.Context(t), byCard("rider", sandbox.CardVisa, "10 USD"))
	require.ErrorIs(t, err, client.InvalidRequest)
	require.ErrorContains(t, err, "no payment provider")
}
