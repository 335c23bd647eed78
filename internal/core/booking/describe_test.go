package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestDescribe(t *testing.T) {
	plain := func(story ...step) *Booking { return byCard("", 101).under(101, story...) }
	paying := func(story ...step) *Booking { return byCard("visa", 101).under(101, story...) }
	cancelled := func(c Cancellation) *Booking { return plain().cancel(Stamp{Time: at(1), Epoch: 101}, c) }
	for _, c := range []struct {
		booking           *Booking
		concerned, phrase string
	}{
		{plain(), "", "Booked."},
		{plain(offer("d")), "d", `Offered to driver "d".`},
		{plain(offer("d"), timeOut), "d", `Driver "d" did not answer the offer in time.`},
		{plain(offer("d"), decline("d")), "d", `Driver "d" declined.`},
		{plain(offer("d")).Withdraw(Stamp{Time: at(2), Epoch: 101}), "d", `The offer to driver "d" was withdrawn: the rider or the driver had another booking.`},
		{plain(assign("d")), "d", `Driver "d" accepted.`},
		{plain(assign("d"), giveUp("d")), "d", `Driver "d" gave the ride up; looking for another.`},
		{plain(assign("d"), timeOut), "d", `Driver "d" sent no heartbeat for too long; looking for another.`},
		{plain(assign("d"), arrive("d")), "d", "The driver arrived."},
		{plain(board("d")), "d", "The trip began."},
		{plain(board("d"), timeOut), "d", "Put under review: the driver fell silent during the trip."},
		{plain(rideFor(950)), "d", "Completed, for 9.50 EUR."},
		{plain(offer("d"), cancel(ByRider)), "d", "Cancelled by the rider."},
		{plain(board("d"), override), "d", "Cancelled by an operator."},
		{plain(offer("d"), decline("d"), timeOut), "", "Cancelled: no driver took the ride in time (offers made: 1)."},
		{cancelled(Cancellation{Reason: NoShow, Fee: euros(300), Note: "rang\ntwice"}), "", `Cancelled: the rider did not show up. The fee is 3.00 EUR. Note: "rang\ntwice".`},
		{cancelled(Cancellation{Reason: Duplicate, SupersededBy: "bath-x"}), "", "Cancelled as a duplicate: the rider's booking bath-x stands."},
		{merged(plain(assign("d")), byCard("", 202)), "d", "Two regions' versions were merged, as ASSIGNED."},
		{paying(timeOut), "", "Cancelled: the payment provider did not confirm the hold in time, so no driver was asked."},
		{paying(pay(declined)), "", "Cancelled: the card was declined (expired_card)."},
		{paying(pay(held)), "", "12.00 EUR is held on the card."},
		{paying(pay(held), cancel(ByRider), pay(voided)), "", "Nothing is held on the card."},
		{paying(pay(held), rideFor(1500), pay(captured(euros(1200)))), "d", "The card was charged 12.00 EUR. 3.00 EUR is outstanding."},
		{paying(pay(noHold), rideFor(900), pay(declined)), "d", "The card was declined (expired_card). 9.00 EUR is outstanding."},
	} {
		assert.Equal(t, c.phrase, c.booking.Describe())
		assert.Equal(t, c.concerned, c.booking.Concerned(), c.phrase)
	}
}

func TestEveryKindOfChangeHasWords(t *testing.T) {
	b := byCard("", 101).under(101, offer("d"))
	unknown := b.next(0, b.soon(101)).Describe()
	for number, name := range onecabv1.EventType_name {
		assert.Equal(t, number == 0, b.next(ChangeKind(number), b.soon(101)).Describe() == unknown, name)
	}
}
