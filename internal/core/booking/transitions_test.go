package booking

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestStories(t *testing.T) {
	for name, story := range map[string]struct {
		steps    []step
		standing string
		driver   string
		passed   []string
	}{
		"a whole ride":             {[]step{offer("d1"), accept("d1"), arrive("d1"), start("d1"), complete("d1", nil)}, "COMPLETED", "d1", nil},
		"the first driver says no": {[]step{offer("d1"), decline("d1"), assign("d2")}, "ASSIGNED", "d2", []string{"d1"}},
		"an offer lapses":          {[]step{offer("d1"), timeOut}, "MATCHING", "", []string{"d1"}},
		"the driver gives up":      {[]step{assign("d1"), arrive("d1"), giveUp("d1")}, "MATCHING", "", []string{"d1"}},
		"a silent driver returns":  {[]step{assign("d1"), timeOut, assign("d1")}, "ASSIGNED", "d1", nil},
		"silence on the trip":      {[]step{board("d1"), timeOut}, "UNDER_REVIEW", "d1", nil},
		"a review is completed":    {[]step{board("d1"), timeOut, complete("d1", nil)}, "COMPLETED", "d1", nil},
		"nobody comes":             {[]step{timeOut}, "CANCELLED (NO_DRIVER)", "", nil},
		"the rider calls it off":   {[]step{offer("d1"), cancel(ByRider)}, "CANCELLED (RIDER)", "", nil},
		"an operator ends a trip":  {[]step{board("d1"), override}, "CANCELLED (OPERATOR)", "d1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := booked("ayr", "k", 101, 0).under(101, story.steps...)
			assert.Equal(t, story.standing, b.standing())
			assert.Equal(t, story.driver, b.Driver())
			assert.Equal(t, story.passed, b.Passed())
		})
	}
}

func TestLastStepChangesNothing(t *testing.T) {
	for name, steps := range map[string][]step{
		"a second offer":           {offer("d1"), offer("d2")},
		"an offer to who declined": {offer("d1"), decline("d1"), offer("d1")},
		"an offer of a cab":        {assign("d1"), offer("d2")},
		"accept again":             {assign("d1"), accept("d1")},
		"decline again":            {offer("d1"), decline("d1"), decline("d1")},
		"arrive on the trip":       {board("d1"), arrive("d1")},
		"start when completed":     {board("d1"), complete("d1", nil), start("d1")},
		"complete at the estimate": {board("d1"), complete("d1", nil), complete("d1", euros(1200))},
		"give up another's ride":   {assign("d1"), giveUp("d1"), assign("d2"), giveUp("d1")},
		"cancel again":             {cancel(ByRider), cancel(ByRider)},
		"time out a review":        {board("d1"), timeOut, timeOut},
	} {
		t.Run(name, func(t *testing.T) {
			last := len(steps) - 1
			before := booked("ayr", "k", 101, 0).under(101, steps[:last]...)
			assert.Same(t, before, before.under(101, steps[last]))
		})
	}
}

func TestLastStepIsRefused(t *testing.T) {
	dollars := &onecabv1.Money{CurrencyCode: "USD", AmountMinor: 5}
	for want, steps := range map[string][]step{
		"that offer does not stand for this driver: the booking is MATCHING":             {offer("d1"), accept("d2")},
		"that offer does not stand for this driver: the booking is CANCELLED":            {offer("d1"), cancel(ByRider), accept("d1")},
		"that offer does not stand for this driver: the booking is ASSIGNED":             {assign("d1"), decline("d1")},
		"cannot arrive as a driver who does not have this ride: the booking is ASSIGNED": {assign("d1"), arrive("d2")},
		"cannot start the trip: the booking is ASSIGNED":                                 {assign("d1"), start("d1")},
		"cannot complete the trip: the booking is ARRIVED":                               {assign("d1"), arrive("d1"), complete("d1", nil)},
		"cannot give the ride up: the booking is IN_TRIP":                                {board("d1"), giveUp("d1")},
		"cannot cancel: the booking is IN_TRIP":                                          {board("d1"), cancel(ByRider)},
		"cannot cancel: the booking is UNDER_REVIEW":                                     {board("d1"), timeOut, cancel(ByOperator)},
		"cannot cancel: the booking is COMPLETED":                                        {board("d1"), complete("d1", nil), override},
		"must be EUR, the booking's currency":                                            {board("d1"), complete("d1", dollars)},
	} {
		last := len(steps) - 1
		b := booked("ayr", "k", 101, 0).under(101, steps[:last]...)
		_, err := steps[last](b, b.soon(101))
		assert.EqualError(t, err, want)
	}
}

func TestDeadlines(t *testing.T) {
	fresh := booked("ayr", "k", 101, 0)
	stamp := func(seconds int) Stamp { return Stamp{Time: at(seconds), Epoch: 101} }
	lateOffer, cab := fresh.Offer(stamp(115), limits, "d1"), fresh.under(101, assign("d1"))
	for name, c := range map[string]struct {
		b          *Booking
		heard, due int
		then       string
	}{
		"matching":                         {fresh, 0, 120, "CANCELLED (NO_DRIVER)"},
		"an offer":                         {fresh.under(101, offer("d1")), 0, 11, "MATCHING"},
		"an offer that outlives matching":  {lateOffer, 0, 125, "CANCELLED (NO_DRIVER)"},
		"silence since the assignment":     {cab, 0, 121, "MATCHING"},
		"silence since the last heartbeat": {cab, 50, 170, "MATCHING"},
		"silence on the trip":              {fresh.under(101, board("d1")), 50, 650, "UNDER_REVIEW"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, at(c.due), c.b.Due(limits, at(c.heard)))
			assert.Same(t, c.b, c.b.Expire(stamp(c.due-1), limits, at(c.heard)))
			expired := c.b.Expire(stamp(c.due), limits, at(c.heard))
			assert.Equal(t, c.then, expired.standing())
			assert.Greater(t, expired.Revision(), c.b.Revision())
		})
	}

	assert.Same(t, fresh, fresh.Offer(stamp(120), limits, "d1"), "no offer follows the deadline")
	_, err := accept("d1")(lateOffer, stamp(125))
	assert.Equal(t, &OfferError{Matching}, err, "an offer expires before anyone notices")
	assert.Equal(t, NoDriver, cab.Expire(stamp(3600), limits, time.Time{}).Cancellation.Reason, "an outage revives nothing")
}

func TestOffersAreBounded(t *testing.T) {
	b, s := booked("ayr", "k", 101, 0), Stamp{Time: noon, Epoch: 101}
	for i := range maxTurns + 5 {
		b = b.Offer(s, limits, fmt.Sprint("d", i)).Withdraw(s)
	}
	assert.Len(t, b.Turns, maxTurns)
	assert.False(t, b.IsWaiting())
}

func TestFinalFareDefaultsToTheEstimate(t *testing.T) {
	trip := booked("ayr", "k", 101, 0).under(101, board("d1"))
	assert.EqualValues(t, 1200, trip.under(101, complete("d1", nil)).FinalFare.GetAmountMinor())
	assert.EqualValues(t, 1500, trip.under(101, complete("d1", euros(1500))).FinalFare.GetAmountMinor())
}

func TestAnyStepKeepsTheRules(t *testing.T) {
	follows := map[State][]State{
		Matching:    {Matching, Assigned, Cancelled},
		Assigned:    {Arrived, Matching, Cancelled},
		Arrived:     {InTrip, Matching, Cancelled},
		InTrip:      {Completed, UnderReview, Cancelled},
		UnderReview: {InTrip, Completed, Cancelled},
	}
	rapid.Check(t, func(t *rapid.T) {
		b := booked("ayr", "k", 101, 0)
		for range 30 {
			before := roundTrip(t, b)
			next, err := anyStep(t, b)(b, b.soon(101))
			requireSame(t, before, b)
			if err != nil || next == b {
				continue
			}
			require.Contains(t, follows[b.State], next.State)
			require.True(t, next.Supersedes(b) && !b.Supersedes(next))
			require.True(t, !b.Began || next.Began && next.Driver() == b.Driver())
			b = next
		}
	})
}
