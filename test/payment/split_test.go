package payment_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func takeMumbai(t *testing.T, c *tc.Cluster) {
	out := c.Run("city", "failover", "bom", "--to", tc.Europe, "--no-fence", "--yes")
	require.Zero(t, out.Status, out.Stderr)
}

func TestBothSidesOfASplitBrainShareOneHoldAndOneCharge(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	old, taker := c.In(tc.India), c.In(tc.Europe)
	c.Isolate(tc.India)
	takeMumbai(t, c)
	onBoth := func(rider string, otherEstimate string) string {
		id := old.Send(byCard(rider, sandbox.CardVisa, "10 USD")).GetId()
		awaitPayment(old, id, booking.Held)
		require.Equal(t, id, taker.Send(byCard(rider, sandbox.CardVisa, otherEstimate)).GetId())
		awaitPayment(taker, id, booking.Held)
		return id
	}
	cancelOnOldSide := func(id, fee string, then booking.PaymentState) {
		_, err := old.API.CancelBooking(tc.Context(t), &onecabv1.CancelBookingRequest{BookingId: id, Fee: amount(fee)})
		require.NoError(t, err)
		awaitPayment(old, id, then)
	}

	twice := onBoth("rode on both sides", "10 USD")
	ride(old, twice, "8 USD")
	awaitPayment(old, twice, booking.Captured)
	ride(taker, twice, "9 USD")
	feeFirst := onBoth("paid a fee on the losing side", "10 USD")
	cancelOnOldSide(feeFirst, "3 USD", booking.Captured)
	ride(taker, feeFirst, "9 USD")
	voided := onBoth("voided on the losing side, with another estimate", "20 USD")
	cancelOnOldSide(voided, "", booking.Voided)
	ride(taker, voided, "9 USD")
	cardless := old.Send(byCard("lost to a request with no card", sandbox.CardVisa, "10 USD")).GetId()
	awaitPayment(old, cardless, booking.Held)
	ride(taker, taker.Book("bom", "lost to a request with no card", "key").GetId(), "9 USD")
	spent := onBoth("spent the capture's key on a fee that failed", "10 USD")
	c.Sandbox.SetFaults(func(call sandbox.Call) sandbox.Fault {
		return sandbox.Fault{FailBefore: call.Op == sandbox.Capture && call.BookingID == spent}
	})
	_, err := old.API.CancelBooking(tc.Context(t), &onecabv1.CancelBookingRequest{BookingId: spent, Fee: amount("3 USD")})
	require.NoError(t, err)
	tc.Await(t, func(t *assert.CollectT) { require.Contains(t, c.Node(tc.India).Log(), spent) }) // as a failed step
	ride(taker, spent, "9 USD")
	kept := onBoth("rides after the heal", "10 USD")

	c.Rejoin(tc.India)
	c.AwaitAgreement()
	require.Equal(t, []string{"requires_capture 0/1200 usd"}, ledger(c, kept))
	ride(taker, kept, "7 USD")
	awaitPayment(old, cardless, booking.Voided)
	require.Equal(t, []string{"canceled 0/1200 usd"}, ledger(c, cardless))
	for id, want := range map[string][]string{
		kept:     {"succeeded 700/1200 usd"},
		twice:    {"succeeded 800/1200 usd"},
		feeFirst: {"succeeded 300/1200 usd"},
		spent:    {"canceled 0/1200 usd", "succeeded 900/900 usd"},
		voided:   {"canceled 0/1200 usd", "succeeded 900/900 usd"},
	} {
		require.Equal(t, booking.Completed, awaitPayment(old, id, booking.Captured).GetState())
		require.Equal(t, want, ledger(c, id))
	}
	require.EqualValues(t, 600, old.Get(feeFirst).GetPayment().GetOutstanding().GetAmountMinor())
	require.Contains(t, c.Run("history", feeFirst).Stdout, "COMPLETED beats CANCELLED (RIDER)")

	var open struct{ Conflicts []json.RawMessage }
	c.RunJSON(&open, "conflicts", "--open")
	why := map[string]string{}
	var conflict onecabv1.Conflict
	for _, data := range open.Conflicts {
		require.NoError(t, protojson.Unmarshal(data, &conflict))
		why[conflict.GetLoser().GetId()] = fmt.Sprint(conflict.GetWinnerEpoch(), " ", conflict.GetLoserEpoch(), " ", conflict.GetExplanation())
	}
	require.Regexp(t, `^101 202 .* winner under epoch 101, the loser under 202\. .* a fare of 8.00 USD and the loser a fare of 9.00 USD`, why[twice])
	require.Regexp(t, `^202 101 .* a fare of 9.00 USD and the loser a fee of 3.00 USD`, why[feeFirst])
	require.NotContains(t, why, kept)

	for range 2 {
		require.Zero(t, c.Run("conflicts", "close", conflict.GetId(), "--note", "refunded").Status)
	}
	require.Contains(t, c.Run("conflicts", "close", conflict.GetId(), "--note", "not refunded").Stderr, "with another note")
}

func TestAFailoverInMidCaptureChargesOnce(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	reached, release := stall(t, c, sandbox.Capture, true)
	id := c.In(tc.India).Send(byCard("rider", sandbox.CardVisa, "10 USD")).GetId()
	ride(c.In(tc.India), id, "9 USD")
	<-reached
	c.AwaitAgreement()
	c.Node(tc.India).Kill()
	release()
	takeMumbai(t, c)
	awaitPayment(c.In(tc.Europe), id, booking.Captured)
	require.Equal(t, []string{"succeeded 900/1200 usd"}, ledger(c, id))
}
