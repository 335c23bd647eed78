package resilience_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/internal/wire/transport"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestARemovedRegionIsRefused(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2})
	ctx := tc.Context(t)
	c.Reconfigure(tc.India, func(own *topology.Topology) { *own = *own.First(1) })
	c.In(tc.India).Book("bom", "rider", "key")

	for _, name := range []string{tc.Europe, tc.India} {
		token, err := c.Dir.Token(auth.Peer, name)
		require.NoError(t, err)
		conn := dialGRPC(t, c.Node(tc.India).Listen.Peer, grpc.WithPerRPCCredentials(transport.Bearer(token)))
		_, pinged := peerv1.NewPeerServiceClient(conn).Ping(ctx, &peerv1.PingRequest{})
		_, forwarded := onecabv1.NewBookingServiceClient(conn).BookRide(ctx, tc.Request("bom", "forwarded", "key"))
		log, err := peerv1.NewPeerServiceClient(conn).Follow(ctx, &peerv1.FollowRequest{})
		require.NoError(t, err)
		_, followed := log.Recv()
		for _, err := range []error{pinged, forwarded, followed} {
			require.Equal(t, apierror.PermissionDenied, apierror.ReasonOf(err))
			require.ErrorContains(t, err, "does not name "+name)
		}
	}

	require.NoError(t, c.AwaitLinks(ctx, tc.Europe, func(l *onecabv1.Link) bool { return !l.GetReachable() }))
	_, err := c.At(tc.Europe).FailoverCity(ctx, &onecabv1.FailoverCityRequest{CityId: "bom", ToRegion: tc.Europe})
	require.NoError(t, err)
	c.In(tc.India).Book("bom", "still here", "key")
	var copies int
	require.NoError(t, c.SQL(tc.Europe).QueryRow(ctx, `SELECT count(*) FROM bookings`).Scan(&copies))
	require.Zero(t, copies)
}

func TestAWatchMovesToTheOwner(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
	ctx := tc.Context(t)
	id := c.In(tc.India).Book("bom", "rider", "key").GetId()
	c.AwaitAgreement()
	ride := &onecabv1.WatchBookingRequest{BookingId: id}
	rider, err := c.Backend(tc.India).WatchBooking(ctx, ride)
	require.NoError(t, err)
	driver, err := c.Backend(tc.India).WatchDriver(ctx, &onecabv1.WatchDriverRequest{DriverId: "driver", CityId: "bom"})
	require.NoError(t, err)
	_, err = rider.Recv()
	require.NoError(t, err)
	_, err = driver.Recv()
	require.NoError(t, err)

	c.Isolate(tc.India)
	far, err := c.Backend(tc.Europe).WatchBooking(ctx, ride)
	require.NoError(t, err)
	for _, stale := range []bool{true, false} {
		m, err := far.Recv()
		require.NoError(t, err)
		assert.Equal(t, stale, m.GetStale())
	}

	// India goes on as if it owned the city.
	_, err = c.At(tc.Europe).FailoverCity(ctx, &onecabv1.FailoverCityRequest{CityId: "bom", ToRegion: tc.Europe})
	require.NoError(t, err)
	c.In(tc.Europe).Driver("bom", "driver", 0).Take(id)
	tc.Until(t, rider, func(m *onecabv1.WatchBookingResponse) bool { return m.GetBooking().GetState() == booking.Assigned })
	tc.Until(t, driver, func(m *onecabv1.WatchDriverResponse) bool { return m.GetBooking().GetId() == id })
}
