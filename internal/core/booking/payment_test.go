package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/money"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var (
	held     = &onecabv1.Payment{State: Held, ProviderId: "pi", Held: euros(1200)}
	heldYen  = &onecabv1.Payment{State: Held, ProviderId: "pi", Held: &onecabv1.Money{CurrencyCode: "JPY", AmountMinor: 1200}}
	voided   = &onecabv1.Payment{State: Voided, ProviderId: "pi", Held: euros(1200)}
	noHold   = &onecabv1.Payment{State: Voided}
	declined = &onecabv1.Payment{State: PaymentDeclined, DeclineCode: "expired_card"}
)

func captured(amount *onecabv1.Money) *onecabv1.Payment {
	return &onecabv1.Payment{State: Captured, ProviderId: "pi", Captured: amount}
}

// byCard returns a booking that asks for a hold of 12 euros, or none if it has no card.
func byCard(method string, epoch Epoch) *Booking {
	r := request("k")
	if method != "" {
		r.Card = &onecabv1.Card{PaymentMethod: method}
	}
	return NewOrder("ayr", r, 0).Book(Stamp{Time: noon, Epoch: epoch}, limits)
}

func pay(to *onecabv1.Payment) step {
	return func(b *Booking, s Stamp) (*Booking, error) { return b.Paid(s, b.Payment.GetState(), to), nil }
}

func cancelFor(reason CancelReason, fee *onecabv1.Money) step {
	return func(b *Booking, s Stamp) (*Booking, error) {
		return b.Cancel(s, Cancellation{Reason: reason, Fee: fee}, false)
	}
}

func rideFor(cents int64) step {
	return func(b *Booking, s Stamp) (*Booking, error) {
		return b.under(s.Epoch, board("d"), complete("d", euros(cents))), nil
	}
}

func written(m *onecabv1.Money) string {
	if m == nil {
		return ""
	}
	return money.Format(m)
}

func TestWhatIsAskedNextAndWhatIsOutstanding(t *testing.T) {
	for _, c := range []struct {
		name                string
		story               []step
		next                PaymentStep
		amount, outstanding string
	}{
		{"booked", nil, Hold, "12.00 EUR", ""},
		{"cancelled before the hold is known", []step{cancelFor(ByRider, euros(300))}, Hold, "12.00 EUR", ""},
		{"declined", []step{pay(declined)}, NoStep, "", ""},
		{"declined after a cancel with a fee", []step{cancelFor(ByRider, euros(300)), pay(declined)}, NoStep, "", "3.00 EUR"},
		{"on the trip", []step{pay(held), board("d")}, NoStep, "", ""},
		{"under review", []step{pay(held), board("d"), timeOut}, NoStep, "", ""},
		{"below the hold", []step{pay(held), rideFor(900)}, Capture, "9.00 EUR", ""},
		{"above the hold", []step{pay(held), rideFor(1500)}, Capture, "12.00 EUR", ""},
		{"captured in full", []step{pay(held), rideFor(900), pay(captured(euros(900)))}, NoStep, "", ""},
		{"captured up to the hold", []step{pay(held), rideFor(1500), pay(captured(euros(1200)))}, NoStep, "", "3.00 EUR"},
		{"captured at the other side's higher fare", []step{pay(held), rideFor(900), pay(captured(euros(1000)))}, NoStep, "", ""},
		{"captured in the other side's currency", []step{pay(heldYen), rideFor(900), pay(captured(heldYen.GetHeld()))}, NoStep, "", "9.00 EUR"},
		{"held in the other side's currency", []step{pay(heldYen), rideFor(900)}, Void, "", ""},
		{"free", []step{pay(held), rideFor(0)}, Void, "", ""},
		{"cancelled", []step{pay(held), cancel(ByRider)}, Void, "", ""},
		{"no show", []step{pay(held), assign("d"), arrive("d"), cancelFor(NoShow, euros(300))}, Capture, "3.00 EUR", ""},
		{"a fee whose hold lapsed", []step{pay(held), cancelFor(ByRider, euros(300)), pay(voided)}, NoStep, "", "3.00 EUR"},
		{"a fare whose hold lapsed", []step{pay(held), rideFor(1500), pay(voided)}, Charge, "15.00 EUR", ""},
		{"a charge that is declined", []step{pay(noHold), rideFor(1500), pay(declined)}, NoStep, "", "15.00 EUR"},
	} {
		b := byCard("visa", 101).under(101, c.story...)
		next, amount := b.NextPayment()
		assert.Equal(t, []any{c.next, c.amount, c.outstanding}, []any{next, written(amount), written(b.View().GetPayment().GetOutstanding())}, c.name)
	}

	elsewhere := byCard("", 101).under(101, rideFor(900))
	assert.False(t, elsewhere.NeedsPayment())
	assert.Same(t, paidElsewhere, elsewhere.View().GetPayment())
}

func TestPaid(t *testing.T) {
	waiting := byCard("visa", 101)
	for _, c := range []struct {
		name   string
		before *Booking
		answer *onecabv1.Payment
		kind   ChangeKind
		reason CancelReason
	}{
		{"a hold", waiting, held, ChangePayment, 0},
		{"a decline cancels", waiting, declined, ChangeCancelled, CardDeclined},
		{"a decline after a cancel", waiting.under(101, cancel(ByRider)), declined, ChangePayment, ByRider},
		{"a declined charge", waiting.under(101, pay(noHold), rideFor(900)), declined, ChangePayment, 0},
		{"a decline of the card that lost a fork", merged(byCard("", 101), byCard("visa", 202)), declined, ChangePayment, 0},
		{"a decline once the ride has begun", merged(byCard("visa", 202).under(202, pay(noHold), board("d")), waiting), declined, ChangePayment, 0},
	} {
		b := c.before.under(303, pay(c.answer))
		assert.Equal(t, []any{c.kind, c.reason, c.before.Vector.Sum() + 1}, []any{b.Change.Kind, b.Cancellation.Reason, b.Vector.Sum()}, c.name)
		assert.Same(t, c.answer, b.Payment, c.name)
	}

	require.False(t, waiting.IsWaiting())
	b := waiting.under(101, pay(held))
	require.True(t, b.IsWaiting())
	assert.Same(t, b, b.Paid(b.soon(101), HoldRequested, declined), "a stale answer")
	assert.Same(t, b, b.Paid(b.soon(101), Held, held), "no news")
}

func merged(a, b *Booking) *Booking {
	return Merge(Stamp{Time: at(60), Epoch: 303}, limits, a, b).Result
}

func TestAMergeKeepsWhatEitherSideKnowsOfThePayment(t *testing.T) {
	old := func(method string, story ...step) *Booking { return byCard(method, 101).under(101, story...) }
	taker := func(method string, story ...step) *Booking { return byCard(method, 202).under(202, story...) }
	for _, c := range []struct {
		name          string
		winner, loser *Booking
		state         PaymentState
		next          PaymentStep
		lostCard      string
	}{
		{"both wait", old("visa"), taker("visa"), HoldRequested, Hold, ""},
		{"the loser has the hold", old("visa"), taker("visa", pay(held)), Held, NoStep, ""},
		{"the loser voided", old("visa", pay(held), rideFor(900)), taker("visa", pay(held), cancel(ByRider), pay(voided)), Voided, Charge, ""},
		{"the loser took a fee", old("visa", pay(held), rideFor(900)), taker("visa", pay(held), cancel(ByRider), pay(captured(euros(300)))), Captured, NoStep, ""},
		{"the loser was declined", old("visa"), taker("amex", pay(declined)), HoldRequested, Hold, ""},
		{"the winner found no hold", old("visa", pay(noHold), rideFor(900)), taker("visa", pay(held)), Held, Capture, ""},
		{"the winner has no card", old("", rideFor(900)), taker("visa", pay(held)), Held, Void, ""},
		{"the winner has no card, and the loser waits", old(""), taker("visa"), HoldRequested, Hold, "visa"},
		{"both wait, with different cards", old("amex"), taker("visa"), HoldRequested, Hold, "visa"},
		{"the winner was declined, and the loser waits", old("amex", cancel(ByRider), pay(declined)), taker("visa"), HoldRequested, Hold, "visa"},
		{"the loser had won a fork", old("amex", cancel(ByRider)), merged(old("amex"), taker("visa")), HoldRequested, Hold, "visa"},
	} {
		for _, b := range []*Booking{merged(c.winner, c.loser), merged(c.loser, c.winner)} {
			next, _ := b.NextPayment()
			assert.Equal(t, []any{c.state, c.next, c.lostCard}, []any{b.Payment.GetState(), next, b.LostCard.GetPaymentMethod()}, c.name)
		}
	}
}

func TestAVoidDoesNotReleaseTheDriverAgain(t *testing.T) {
	b := byCard("visa", 101).under(101, pay(held), assign("d"), cancel(ByRider))
	assert.Equal(t, b.Change.Time, b.Releases()[0].Time)
	assert.Equal(t, b.Releases(), b.under(101, pay(voided)).Releases())
}

func TestAChargeThatTheWinnerWillNotFindGoesToAnOperator(t *testing.T) {
	loser := byCard("visa", 202).under(202, pay(voided), rideFor(900))
	for fare, doubtful := range map[int64]bool{0: true, 900: false} {
		winner := byCard("visa", 101).under(101, pay(voided), rideFor(fare))
		assert.Equal(t, doubtful, Merge(loser.soon(202), limits, winner, loser).NeedsOperator, fare)
	}
}
