package production_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// addLondon gives a city to a region, with limits that a busy machine cannot miss.
func (d *deployment) addLondon(region string) {
	d.write("boundaries/lon.geojson", `{"type": "Polygon", "coordinates": [[[-0.5, 51.3], [0.3, 51.3], [0.3, 51.7], [-0.5, 51.7]]]}`)
	d.write("topology.yaml", d.read("topology.yaml")+`  - id: lon
    region: `+region+`
    boundary: boundaries/lon.geojson
    centre: {latitude: 51.507, longitude: -0.128}
    limits: {offer: 30s}
`)
}

// caller is a backend that tries again if a busy machine makes a link flap.
func (n *node) caller() tc.Caller {
	token := strings.TrimSpace(n.run("token", "create", "--key", n.path("signing.key"), "--role", string(auth.Backend), "--subject", "app"))
	c := must(client.New([]string{n.at.GRPC}, token, client.WithTLS(n.trust())))(n.t)
	n.t.Cleanup(func() { assert.NoError(n.t, c.Close()) })
	return tc.Caller{T: n.t, API: c}
}

func TestThreeRegionsOverTLSCompleteARide(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a", "b", "c")
	d.addLondon("b")
	d.run(append(d.settings("b"), "config", "check")...)
	a, b1, b2, c := d.serve("a"), d.serve("b"), d.serveAnother("b"), d.serve("c")
	awaitPeers(0, a, b1, b2, c)

	driver := b2.caller().Driver("lon", "driver", 100)
	id := a.caller().Book("lon", "rider", "key").GetId()
	driver.Take(id)
	driver.Begin(id)
	driver.Complete(id, nil)
	c.caller().AwaitState(id, booking.Completed)
	tc.Await(t, func(t *assert.CollectT) {
		require.Contains(t, d.try("get", id, "-o", "json").Stdout, "BOOKING_STATE_COMPLETED")
	})
}

func TestARunningDeploymentGainsARegionAndThenACity(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a")
	a := d.serve("a").awaitReady()
	atSea := client.Point(-29.9, -128.9)
	early := a.caller().Send(&onecabv1.BookRideRequest{RiderId: "early", IdempotencyKey: "key", Pickup: atSea, Dropoff: atSea})

	d.run("init", d.dir, "--add-region", d.place("b"))
	b := d.serve("b")
	a.restart()
	awaitPeers(0, a, b)
	database := must(pgx.Connect(t.Context(), strings.TrimSpace(d.read("b/postgres.url"))))(t)
	defer func() { assert.NoError(t, database.Close(t.Context())) }()
	tc.Await(t, func(c *assert.CollectT) {
		var rider string
		require.NoError(c, database.QueryRow(t.Context(), `SELECT rider FROM bookings`).Scan(&rider))
		require.Equal(c, early.GetRiderId(), rider)
	})

	d.addLondon("b")
	b.restart()
	awaitPeers(1, a, b)
	tc.Await(t, func(t *assert.CollectT) {
		require.Contains(t, d.try("status").Stdout, "differs from this node's in city lon")
	})
	a.restart()
	awaitPeers(0, a, b)
	require.Equal(t, "lon", a.caller().Book("lon", "rider", "key").GetCityId())
}

func TestConfigCheckListsTheMistakesOfAllFiles(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a", "b")
	d.write("topology.yaml", strings.NewReplacer("number: 2", "number: 1", "test-b.geojson", "test-a.geojson").Replace(d.read("topology.yaml")))
	d.write("a/node.yaml", strings.NewReplacer("tls.key", "gone.key", "redis://", "redis://:hunter2@[", "onecab@", "onecab:hunter2@[").Replace(d.read("a/node.yaml"))+"drain_delay: 5\ncolour: red\n")
	out := d.try("config", "check", "--config", d.path("a/node.yaml"))
	require.Equal(t, 1, out.Status)
	for _, mistake := range []string{
		"node.yaml: drain_delay: ", "node.yaml: colour: unknown key", "node.yaml: tls.key_file: ", "node.yaml: postgres_url: ", "node.yaml: redis_url: ",
		"topology.yaml: regions[1].number: a and b share number 1", "topology.yaml: cities[1].boundary: boundaries/test-a.geojson: test-b overlaps test-a",
	} {
		require.Contains(t, out.Stdout, mistake)
	}
	require.NotContains(t, out.Stdout+out.Stderr, "hunter2")
}

func TestMigrateIsSafeTwiceAtOnceAndANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a")
	migrate := func() []string { return append(d.settings("a"), "migrate") }
	var wg sync.WaitGroup
	for _, args := range [][]string{migrate(), migrate()} {
		wg.Go(func() {
			out := d.try(args...)
			assert.Zero(t, out.Status, out.Stderr)
		})
	}
	wg.Wait()
	require.Contains(t, d.run(migrate()...), "up to date")

	database := must(pgx.Connect(t.Context(), strings.TrimSpace(d.read("a/postgres.url"))))(t)
	defer func() { assert.NoError(t, database.Close(t.Context())) }()
	must(database.Exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`))(t)
	require.Contains(t, d.try(migrate()...).Stderr, "the schema is at version 9999")
	n := d.serve("a")
	select {
	case <-n.process.Done():
	case <-time.After(tc.Patience):
	}
	require.Error(t, n.process.Err())
	require.Contains(t, n.log(), "the schema is at version 9999")
}
