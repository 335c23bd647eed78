package upgrade_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func futureField(value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, 1000, protowire.BytesType), value)
}

// forged puts an unknown field into every message of a request.
func forged[M proto.Message](t *testing.T, request M) M {
	require.NoError(t, protorange.Range(request.ProtoReflect(), func(at protopath.Values) error {
		if m, ok := at.Index(-1).Value.Interface().(protoreflect.Message); ok {
			m.SetUnknown(futureField("from a caller"))
		}
		return nil
	}))
	return request
}

func TestUnknownFieldsAreKeptFromNewerNodesButNotFromCallers(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient()})
	api, db, ctx := c.At(india), c.SQL(india), tc.Context(t)

	completed, cancelled := newRide("bom", "completed"), newRide("bom", "cancelled")
	for _, r := range []*ride{completed, cancelled} {
		r.request.Card.HoldAmount = dollars(fare)
		r.request = forged(t, r.request)
		require.NoError(t, r.advance(ctx, api, booking.Arrived))
	}
	require.NoError(t, completed.advance(ctx, api, booking.InTrip))

	// A newer node adds a field to both, and this one carries on with them.
	c.Node(india).Stop()
	_, err := db.Exec(ctx, `UPDATE bookings SET version = version || $1`, futureField("from a newer node"))
	require.NoError(t, err)
	c.Node(india).Start()
	_, err = api.CompleteTrip(ctx, forged(t, &onecabv1.CompleteTripRequest{BookingId: completed.id, DriverId: completed.driver, FinalFare: dollars(fare)}))
	require.NoError(t, err)
	_, err = api.CancelBooking(ctx, forged(t, &onecabv1.CancelBookingRequest{BookingId: cancelled.id, Fee: dollars(fee)}))
	require.NoError(t, err)
	for _, r := range []*ride{completed, cancelled} {
		c.In(india).Await(r.id, func(b *onecabv1.Booking) bool { return b.GetPayment().GetState() == booking.Captured })
	}

	holding := func(value string) (bookings int) {
		require.NoError(t, db.QueryRow(ctx, `SELECT count(*) FROM bookings WHERE position($1 IN version) > 0`, futureField(value)).Scan(&bookings))
		return bookings
	}
	require.Equal(t, 2, holding("from a newer node"))
	require.Zero(t, holding("from a caller"))
}
