package resilience_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/dbfault"
	"github.com/onecab/onecab/internal/region/health"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func proxyTo(t *testing.T, url string) *dbfault.Proxy {
	proxy, err := dbfault.NewProxy(url)
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	return proxy
}

// inIndia gives the first region a database of the test's choosing.
func inIndia(url string) map[string]string { return map[string]string{tc.India: url} }

func awaitBooking(t *testing.T, api *client.Client, req *onecabv1.BookRideRequest) (b *onecabv1.Booking) {
	t.Helper()
	ctx := tc.Context(t)
	tc.Await(t, func(t *assert.CollectT) {
		res, err := api.BookRide(ctx, req)
		require.NoError(t, err)
		b = res.GetBooking()
	})
	return b
}

func TestAFailoverThatClosesNoSocketsFailsNoBookingAndStopsNoDeadline(t *testing.T) {
	t.Parallel()
	proxy := proxyTo(t, testdb.Postgres(t))
	c := tc.Start(t, tc.Options{Regions: 1, Env: []string{"ONECAB_LIMITS_MATCHING=2s"}, Postgres: inIndia(proxy.URL())})
	in := c.In(tc.India)
	before := in.Book("bom", "before", "key")

	proxy.Freeze()
	proxy.Thaw()
	after := in.Book("bom", "after", "key") // in a single attempt
	c.AwaitWell()
	for _, b := range []*onecabv1.Booking{before, after} {
		require.Equal(t, booking.NoDriver, in.AwaitState(b.GetId(), booking.Cancelled).GetCancelReason())
	}
}

func TestADriverIsHeardWhileTheDatabaseHangs(t *testing.T) {
	t.Parallel()
	proxy := proxyTo(t, testdb.Postgres(t))
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient(), Postgres: inIndia(proxy.URL())})
	in, ctx := c.In(tc.India), tc.Context(t)
	driver, id := in.Driver("bom", "driver", 100), in.Book("bom", "rider", "key").GetId()
	driver.Take(id)

	proxy.Freeze()
	further := client.Point(driver.At.GetLatitude()+0.01, driver.At.GetLongitude())
	_, err := c.Node(tc.India).Heartbeat(ctx, &onecabv1.HeartbeatRequest{DriverId: driver.ID, CityId: "bom", Location: further})
	require.ErrorIs(t, err, client.Unavailable)
	proxy.Thaw()

	tc.Await(t, func(t *assert.CollectT) {
		res, err := in.API.GetBooking(ctx, &onecabv1.GetBookingRequest{BookingId: id})
		require.NoError(t, err)
		require.InDelta(t, further.GetLatitude(), res.GetDriverPosition().GetLocation().GetLatitude(), 1e-5)
	})
}

func TestAHungDatabaseShowsEverywhere(t *testing.T) {
	t.Parallel()
	proxy := proxyTo(t, testdb.Postgres(t))
	c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient(), Postgres: inIndia(proxy.URL())})
	sick, peer := c.Node(tc.India), c.Node(tc.Europe)
	waiting := c.In(tc.India).Book("bom", "waiting", "key")
	c.AwaitAgreement()

	proxy.Freeze()
	for i := range 3 { // callers who give up before the node does
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(300*time.Millisecond, cancel)
		_, err := sick.BookRide(ctx, tc.Request("bom", fmt.Sprint(i), "key"))
		require.Error(t, err)
	}
	sick.AwaitAlarm(health.AlarmCannotCommit, "PostgreSQL does not answer")
	status := sick.AwaitStatus(func(t *assert.CollectT, s *onecabv1.GetStatusResponse) { require.True(t, s.GetCountsUnknown()) })
	assert.Less(t, status.GetOwnerSuccessRate(), 0.51)
	assert.Zero(t, sick.Metric(t, "onecab_can_commit"))
	assert.Positive(t, sick.Metric(t, "onecab_alarms"))
	_, err := sick.BookRide(context.WithoutCancel(t.Context()), tc.Request("bom", "no deadline", "key"))
	require.ErrorIs(t, err, client.Unavailable)

	peer.AwaitStatus(func(t *assert.CollectT, s *onecabv1.GetStatusResponse) {
		require.False(t, s.GetLinks()[0].GetReachable())
		require.Contains(t, s.GetLinks()[0].GetProblem(), "PostgreSQL does not answer")
	})
	copied, err := peer.GetBooking(tc.Context(t), &onecabv1.GetBookingRequest{BookingId: waiting.GetId()})
	require.NoError(t, err)
	assert.True(t, copied.GetStale())
	out := c.Run("status", "--check")
	assert.Equal(t, 1, out.Status)
	assert.Regexp(t, `ap-south-1 +bom \(101\) +\? +\?`, out.Stdout)
	assert.Contains(t, out.Stdout, "eu-west-1 sees ap-south-1 as sick")

	proxy.Thaw()
	c.AwaitWell()
	c.In(tc.Europe).Driver("bom", "driver", 100).Take(waiting.GetId())
	assert.Contains(t, peer.Log(), `"msg":"peer is unreachable"`)
}

func TestARegionThatCannotWriteSaysSoAndForwards(t *testing.T) {
	t.Parallel()
	fullDisk := func(c *tc.Cluster, on bool) error {
		sql := `DROP FUNCTION no_room CASCADE`
		if on { // a probe's small row still fits
			sql = `CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END$$;
				CREATE TRIGGER no_room BEFORE INSERT ON log EXECUTE FUNCTION no_room()`
		}
		_, err := c.SQL(tc.India).Exec(t.Context(), sql)
		return err
	}
	readOnly := func(c *tc.Cluster, on bool) error {
		return dbfault.SetReadOnly(t.Context(), c.Node(tc.India).PostgresURL, on)
	}
	for cause, set := range map[string]func(*tc.Cluster, bool) error{"read-only": readOnly, "No space left": fullDisk} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			c := tc.Start(t, tc.Options{Regions: 2, Env: tc.Patient()})
			sick := c.Node(tc.India)
			before := c.In(tc.India).Book("bom", "before", "key")
			c.AwaitAgreement()
			require.NoError(t, set(c, true))
			_, err := sick.BookRide(tc.Context(t), tc.Request("bom", "during", "key"))
			require.Error(t, err)
			sick.AwaitAlarm(health.AlarmCannotCommit, cause)

			tc.Await(t, func(t *assert.CollectT) {
				advice := c.Run("city", "failover", "bom", "--to", tc.Europe, "--dry-run").Stdout
				require.Contains(t, advice, cause)
				require.Contains(t, advice, "onecab city failover bom")
				require.NotContains(t, advice, "onecab city move")
			})
			out := c.Run("city", "failover", "bom", "--to", tc.Europe, "--yes")
			require.Zero(t, out.Status, out.Stderr)
			during := awaitBooking(t, sick.Client, tc.Request("bom", "during", "key"))
			require.Equal(t, booking.Cancelled, c.In(tc.India).Cancel(before.GetId()).GetState())

			require.NoError(t, set(c, false))
			c.AwaitWell()
			c.AwaitAgreement()
			c.In(tc.India).Driver("bom", "driver", 100).Take(during.GetId())
		})
	}
}

func TestStatusShowsEveryNodeEvenOneThatHasLostPostgreSQL(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1})
	first, second := c.Node(tc.India), c.AddNode(tc.India)
	proxy := proxyTo(t, second.PostgresURL)
	second.UseDatabase(proxy.URL())
	nodes := first.AwaitStatus(func(t *assert.CollectT, s *onecabv1.GetStatusResponse) { require.Len(t, s.GetNodes(), 2) }).GetNodes()
	c.AwaitWell()
	for _, n := range nodes {
		require.Regexp(t, n.GetId()+`.* ap-south-1 +\S+ +\d +`+nodes[0].GetTopology()+` +ok +ok +\+0\.\d s`, c.Run("status").Stdout)
	}

	proxy.Freeze()
	first.AwaitAlarm(health.AlarmCannotCommit, second.Listen.GRPC)
	proxy.Thaw()
	c.AwaitWell()
	second.Stop()
	first.AwaitStatus(func(t *assert.CollectT, s *onecabv1.GetStatusResponse) { require.Len(t, s.GetNodes(), 1) })
}

func TestLosingRedisRaisesAnAlarmInALogThatStaysJSON(t *testing.T) {
	t.Parallel()
	port := tc.ReservePorts(t)
	redis := startServer(t, port, "")
	c := regionOn(t, fmt.Sprint("redis://127.0.0.1:", port))
	n := c.Node(tc.India)
	c.AwaitWell()

	redis.kill()
	n.AwaitAlarm(health.AlarmRedis, "Redis")
	assert.Zero(t, n.Metric(t, "onecab_redis_up"))
	assert.Equal(t, 1, c.Run("status", "--check").Status)
	redis.start()
	c.AwaitWell()
	for line := range strings.Lines(n.Log()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}
