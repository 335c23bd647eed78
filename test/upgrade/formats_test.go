package upgrade_test

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// awaitLagging returns once a node names exactly these as lacking its format.
func (c *deployment) awaitLagging(n *tc.Node, lagging ...string) {
	c.t.Helper()
	n.AwaitStatus(func(t *assert.CollectT, status *onecabv1.GetStatusResponse) {
		require.ElementsMatch(t, lagging, status.GetLagging())
	})
}

// requireConditionalCancels sends Europe, which is upgraded, a cancel that names a
// revision: for its own city, and for one of India, which would ignore the revision.
func (c *deployment) requireConditionalCancels() {
	at := c.In(europe)
	cancel := func(b *onecabv1.Booking) error {
		_, err := at.API.CancelBooking(tc.Context(c.t), &onecabv1.CancelBookingRequest{BookingId: b.GetId(), IfRevision: b.GetRevision()})
		return err
	}
	require.NoError(c.t, cancel(at.Book("lon", "careful in lon", "key")))

	b := at.Book("bom", "careful in bom", "key")
	err := cancel(b)
	require.ErrorIs(c.t, err, client.OperationRefused)
	require.ErrorContains(c.t, err, india)
	require.Equal(c.t, booking.Matching, at.Get(b.GetId()).GetState())
	require.Equal(c.t, booking.Cancelled, at.Cancel(b.GetId()).GetState(), "a plain cancel works as before")
	require.Regexp(c.t, europe+" understands format 2, which these lack: .*"+india+", "+america, c.Run("status").Stdout)
}

// requireFormatsAreRemembered shows that nobody lags once all are upgraded, even to
// a node that starts with no peer in reach.
func (c *deployment) requireFormatsAreRemembered() {
	for _, region := range c.Names {
		c.awaitLagging(c.Node(region))
	}
	b := c.In(europe).Book("bom", "careful in bom", "later")
	_, err := c.At(europe).CancelBooking(tc.Context(c.t), &onecabv1.CancelBookingRequest{BookingId: b.GetId(), IfRevision: b.GetRevision()})
	require.NoError(c.t, err)

	for _, region := range []string{india, america, europe} {
		c.Node(region).Stop()
	}
	c.Node(europe).Start()
	status, err := c.At(europe).GetStatus(tc.Context(c.t), &onecabv1.GetStatusRequest{})
	require.NoError(c.t, err)
	require.Empty(c.t, status.GetLagging())
	require.EqualValues(c.t, release.CurrentFormat, status.GetNodes()[0].GetFormat())
}
