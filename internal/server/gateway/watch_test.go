package gateway

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestAnOlderCopyIsNewsOnlyForBeingStale(t *testing.T) {
	type message = onecabv1.WatchBookingResponse
	var sent []string
	v := view[message, *message]{
		send: func(m *message) error {
			sent = append(sent, fmt.Sprint(m.GetBooking().GetRevision(), m.GetStale()))
			return nil
		},
		older: func(next, last *message) bool {
			return next.GetBooking().GetRevision() < last.GetBooking().GetRevision()
		},
	}
	show := func(revision int32, stale bool) {
		require.NoError(t, v.show(&message{Booking: &onecabv1.Booking{Revision: revision}, Stale: stale}))
	}
	show(3, false)
	show(1, true)
	show(2, true)
	show(3, false)
	show(4, true)
	require.Equal(t, []string{"3 false", "3 true", "3 false", "4 true"}, sent)
}
