package heal_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestTheNewOwnersRevisionsAreTheHighest(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	old, taker := c.In(india), c.In(europe)
	paid := func(state booking.PaymentState) func(*onecabv1.Booking) bool {
		return func(b *onecabv1.Booking) bool { return b.GetPayment().GetState() == state }
	}
	req := tc.Request("bom", "rider", "key")
	req.EstimatedFare, req.Card = &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 25000}, &onecabv1.Card{PaymentMethod: sandbox.CardVisa}
	id := old.Send(req).GetId()
	c.awaitCopy(europe, old.Await(id, paid(booking.Held)))
	c.Isolate(india)
	for i := range 5 {
		d := old.Driver("bom", fmt.Sprint("decliner ", i), 0)
		d.Decline(d.AwaitOffer())
	}
	require.EqualValues(t, 12, old.Get(id).GetRevision())

	c.operate("city", "failover", "bom", "--to", europe, "--no-fence")
	driver := taker.Driver("bom", "driver", 0)
	require.Greater(t, driver.Take(id).GetRevision(), int32(12))
	driver.Begin(id)
	driver.Complete(id, nil)
	last := taker.Await(id, paid(booking.Captured))
	require.Greater(t, taker.Book("bom", "both", "key").GetRevision(), old.Cancel(old.Book("bom", "both", "key").GetId()).GetRevision())

	c.Rejoin(india)
	c.AwaitAgreement()
	history, err := old.API.GetBookingHistory(tc.Context(t), &onecabv1.GetBookingHistoryRequest{BookingId: id})
	require.NoError(t, err)
	changes := history.GetChanges()
	require.Greater(t, history.GetBooking().GetRevision(), last.GetRevision())
	require.Equal(t, booking.ChangeMerged, changes[len(changes)-1].GetType())
	require.True(t, slices.IsSortedFunc(changes, func(a, b *onecabv1.BookingChange) int { return cmp.Compare(a.GetEpoch(), b.GetEpoch()) }), "%v", changes)
}
