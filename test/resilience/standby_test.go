package resilience_test

import (
	"context"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/embedded"
	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/health"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// pair is a real primary and its streaming standby.
type pair struct {
	t                      *testing.T
	primary                *embedded.Postgres
	primaryURL, standbyURL string
}

func startPair(t *testing.T) (p pair) {
	ctx, err := tc.Context(t), error(nil)
	p.t = t
	p.primary, err = embedded.StartInstalledPostgres(ctx, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.primary.Stop()) })
	standby, err := p.primary.StartStandby(ctx, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, standby.Stop()) })
	p.primaryURL, err = p.primary.Database(ctx, "postgres")
	require.NoError(t, err)
	p.standbyURL, err = standby.Database(ctx, "postgres")
	require.NoError(t, err)
	return p
}

// url names both servers, as the operations guide has it.
func (p pair) url() string {
	both, err := url.Parse(p.primaryURL)
	require.NoError(p.t, err)
	standby, err := url.Parse(p.standbyURL)
	require.NoError(p.t, err)
	both.Host += "," + standby.Host
	return both.String() + "&target_session_attrs=read-write"
}

// await runs statements on one of the servers, and then waits for a condition there.
func (p pair) await(server, condition string, statements ...string) {
	p.t.Helper()
	ctx := tc.Context(p.t)
	conn, err := pgx.Connect(ctx, server)
	require.NoError(p.t, err)
	defer func() { assert.NoError(p.t, conn.Close(ctx)) }()
	for _, sql := range statements {
		_, err := conn.Exec(ctx, sql)
		require.NoError(p.t, err)
	}
	tc.Await(p.t, func(t *assert.CollectT) {
		var holds bool
		require.NoError(t, conn.QueryRow(ctx, `SELECT `+condition).Scan(&holds))
		require.True(t, holds, condition)
	})
}

const reload = `SELECT pg_reload_conf()`

func (p pair) stopStreaming() {
	p.await(p.standbyURL, `NOT EXISTS (SELECT FROM pg_stat_wal_receiver)`, `ALTER SYSTEM SET primary_conninfo = ''`, reload)
}

func (p pair) promote() {
	require.NoError(p.t, p.primary.Stop())
	p.await(p.standbyURL, `NOT pg_is_in_recovery()`, `SELECT pg_promote(false)`)
}

func cardRide(rider string) *onecabv1.BookRideRequest {
	ride := tc.Request("bom", rider, "key")
	ride.Card, ride.EstimatedFare = &onecabv1.Card{PaymentMethod: sandbox.CardVisa}, &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 35000}
	return ride
}

func TestNothingActsOnACommitThatTheSynchronousStandbyLacks(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	p.await(p.primaryURL, `EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`, `ALTER SYSTEM SET synchronous_standby_names = '*'`, reload)
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient(), Postgres: inIndia(p.url())})
	n, in, ctx := c.Node(tc.India), c.In(tc.India), tc.Context(t)
	kept := in.Await(in.Send(cardRide("kept")).GetId(), func(b *onecabv1.Booking) bool { return b.GetPayment().GetState() == booking.Held })
	lost := &onecabv1.GetBookingRequest{BookingId: booking.NewID("bom", "lost", "key").String()}

	p.stopStreaming()
	_, err := n.BookRide(ctx, cardRide("lost"))
	require.ErrorIs(t, err, client.OutcomeUnknown)
	n.AwaitAlarm(health.AlarmCannotCommit, "synchronous standby")
	_, err = n.GetBooking(ctx, lost)
	require.ErrorIs(t, err, client.BookingNotFound, "the node gave up, and must not have cancelled the wait")
	require.Equal(t, booking.Matching, in.Get(kept.GetId()).GetState())

	// An operator ends the wait, so the primary shows the row.
	p.await(p.primaryURL, `EXISTS (SELECT FROM bookings WHERE rider = 'lost')`, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
	_, err = n.GetBooking(ctx, lost)
	require.ErrorIs(t, err, client.Unavailable)
	_, err = n.ListBookings(ctx, &onecabv1.ListBookingsRequest{})
	require.ErrorIs(t, err, client.Unavailable)
	_, err = n.BookRide(ctx, cardRide("lost"))
	require.ErrorIs(t, err, client.Unavailable)
	watching, stop := context.WithCancel(ctx)
	defer stop()
	events, err := n.WatchEvents(watching, &onecabv1.WatchEventsRequest{})
	require.NoError(t, err)
	_, err = events.Recv()
	require.ErrorIs(t, err, client.Unavailable)

	p.promote()
	c.AwaitWell()
	_, err = n.GetBooking(ctx, lost)
	require.ErrorIs(t, err, client.BookingNotFound)
	require.Len(t, c.Sandbox.Intents(), 1, "the lost booking's card was held")
	in.Driver("bom", "driver", 100).Take(kept.GetId())
	in.Send(cardRide("lost"))
}

func TestAPromotedAsynchronousStandbyGetsBackWhatAPeerHas(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient(), Postgres: inIndia(p.url())})
	c.In(tc.India).Book("bom", "streamed", "key")
	p.await(p.standbyURL, `to_regclass('bookings') IS NOT NULL`)
	p.await(p.standbyURL, `EXISTS (SELECT FROM bookings)`)

	p.stopStreaming()
	unstreamed := c.In(tc.India).Book("bom", "unstreamed", "key")
	c.AwaitAgreement()
	p.promote()
	c.Node(tc.India).AwaitAlarm(replication.AlarmRestored, tc.Europe)
	c.AwaitConnected()
	out := c.Run("region", "recover", tc.India, "--yes")
	require.Zero(t, out.Status, out.Stderr)
	c.AwaitWell()
	c.AwaitAgreement()
	require.Equal(t, booking.Matching, c.In(tc.India).Get(unstreamed.GetId()).GetState())
}
