// Package testcluster gives tests a cluster of real node processes, on real
// PostgreSQL and Redis, which they can cut, pause and kill.
package testcluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/cli"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// The default regions.
const (
	India   = "ap-south-1"
	Europe  = "eu-west-1"
	America = "us-east-1"
)

// Patience is how long a test waits for something that should happen at once. It
// is no measure of speed, so it is generous.
const Patience = 60 * time.Second

// asCommand makes the test binary act as onecab, so that nodes are built, and
// checked for races, with the tests.
const asCommand = "TESTCLUSTER_RUN_ONECAB"

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) {
	if os.Getenv(asCommand) == "" {
		testdb.Main(m)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// Patient returns settings under which no offer, claim or heartbeat lapses in a slow
// test, followed by some more.
func Patient(more ...string) []string {
	return append([]string{"ONECAB_LIMITS_OFFER=5m", "ONECAB_DISPATCH_CLAIM=5m", "ONECAB_DISPATCH_HEARTBEAT_TIMEOUT=5m"}, more...)
}

// Options say which cluster to start. The zero value is the three default regions.
type Options struct {
	Regions int      // only the first so many
	Env     []string // settings for every node, such as ONECAB_LIMITS_OFFER=1s
	Sandbox sandbox.Options
	// Binary is another build of onecab, for each region's first node to run.
	Binary string
	// Postgres holds the URLs of some regions' databases. The others get new ones.
	Postgres map[string]string
}

// Cluster is a running cluster. It ends with its test.
type Cluster struct {
	*cluster.Cluster
	Dir     devcluster.Dir
	Sandbox *sandbox.Sandbox

	t        testing.TB
	env      []string
	basePort int
	payments string
	nodes    map[string]*Node
	started  int
}

// Start runs a cluster, and returns once its regions reach each other.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	c := &Cluster{Dir: devcluster.Dir(t.TempDir()), t: t, env: o.Env, nodes: map[string]*Node{}}
	regions, err := topology.Load("")
	require.NoError(t, err)
	if o.Regions > 0 {
		regions = regions.First(o.Regions)
	}
	c.basePort = ReservePorts(t)
	require.NoError(t, c.Dir.WriteTopology(regions, c.basePort))
	var stopSandbox func() error
	c.Sandbox, c.payments, stopSandbox, err = devcluster.ServeSandbox(c.basePort, o.Sandbox)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, stopSandbox()) })

	file := cluster.File{Regions: map[string]cluster.Region{}, Payments: c.payments, Tokens: cluster.Tokens{Backend: c.Token(auth.Backend), Admin: c.Token(auth.Admin)}}
	for _, r := range regions.Regions {
		database := o.Postgres[r.Name]
		if database == "" {
			database = testdb.Postgres(t)
		}
		n := c.newNode(r.Name, database, testdb.Redis(t))
		c.nodes[r.Name], n.Binary = n, o.Binary
		file.Regions[r.Name] = n.addresses()
	}
	c.Cluster, err = cluster.New(file)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	data, err := json.Marshal(file)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(c.Dir.Path(cluster.FileName), data, 0o600))
	for _, n := range c.nodes {
		n.spawn()
	}
	c.AwaitConnected()
	return c
}

// Token issues a token for a role.
func (c *Cluster) Token(role auth.Role) string {
	token, err := c.Dir.Token(role, "test-"+string(role))
	require.NoError(c.t, err)
	return token
}

// Context ends with the test, or when Patience has run out.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// AwaitConnected returns once all regions reach each other.
func (c *Cluster) AwaitConnected() {
	c.t.Helper()
	for _, region := range c.Names {
		require.NoError(c.t, c.AwaitLinks(Context(c.t), region, (*onecabv1.Link).GetReachable), "%s never reached its peers", region)
	}
}

// Isolate cuts a region off from the others, and returns once all have noticed.
func (c *Cluster) Isolate(region string) {
	c.t.Helper()
	c.setLinks(region, time.Hour)
}

// Rejoin undoes Isolate, and returns once all have noticed.
func (c *Cluster) Rejoin(region string) {
	c.t.Helper()
	c.setLinks(region, 0)
}

func (c *Cluster) setLinks(region string, cutFor time.Duration) {
	c.t.Helper()
	ctx := Context(c.t)
	others := slices.DeleteFunc(slices.Clone(c.Names), func(name string) bool { return name == region })
	_, failures, _ := cluster.Ask(ctx, others, Patience, func(ctx context.Context, other string) (cluster.LinkChange, error) {
		for { // a busy machine may take longer than SetLink waits
			change, err := c.SetLink(ctx, region, other, cutFor)
			if change.Settled && len(change.Untold) == 0 || ctx.Err() != nil {
				return change, cmp.Or(err, ctx.Err())
			}
		}
	})
	require.Empty(c.t, failures)
}

// SQL connects to a region's database.
func (c *Cluster) SQL(region string) *pgxpool.Pool {
	pool, err := pgxpool.New(c.t.Context(), c.Node(region).PostgresURL)
	require.NoError(c.t, err)
	c.t.Cleanup(pool.Close)
	return pool
}

// Redis connects to a region's Redis.
func (c *Cluster) Redis(region string) *redis.Client {
	options, err := redis.ParseURL(c.Node(region).RedisURL)
	require.NoError(c.t, err)
	client := redis.NewClient(options)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Output is what a command printed, and how it ended.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Run runs an onecab command against the cluster, with nothing to read.
func (c *Cluster) Run(args ...string) Output {
	return Run(c.t, append(args, "--cluster", c.Dir.Path(cluster.FileName))...)
}

// Run runs an onecab command in this process, with nothing to read.
func Run(t testing.TB, args ...string) Output {
	var stdout, stderr bytes.Buffer
	status := cli.Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return Output{stdout.String(), stderr.String(), status}
}

// RunJSON runs a command that must succeed, and decodes its result.
func (c *Cluster) RunJSON(into any, args ...string) {
	c.t.Helper()
	out := c.Run(append(args, "--output", "json")...)
	require.Zero(c.t, out.Status, out.Stderr)
	require.NoError(c.t, json.Unmarshal([]byte(out.Stdout), into), out.Stdout)
}

// Await polls until check finds nothing to fail, for what has no stream to watch.
func Await(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Patience, 25*time.Millisecond)
}

// AwaitAgreement returns once all regions hold the same tenures and the same one
// version of every booking.
func (c *Cluster) AwaitAgreement() {
	c.t.Helper()
	pools := map[string]*pgxpool.Pool{}
	for _, region := range c.Names {
		pools[region] = c.SQL(region)
		defer pools[region].Close()
	}
	Await(c.t, func(t *assert.CollectT) {
		summaries := map[string][]string{}
		for region, pool := range pools {
			var (
				summary string
				pending int
			)
			require.NoError(t, pool.QueryRow(c.t.Context(), `SELECT
				concat((SELECT string_agg(concat(city, epoch, owner), ' ' ORDER BY city) FROM tenures), ': ', count(*), ' bookings, ',
					md5(string_agg(concat(digest, city, revision, state, driver), '' ORDER BY digest, city))),
				count(*) FILTER (WHERE rivals IS NOT NULL OR unsettled AND city IN (SELECT city FROM tenures WHERE owner = $1))
				FROM bookings`, region).Scan(&summary, &pending))
			require.Zero(t, pending, "bookings that await a verdict in %s", region)
			summaries[summary] = append(summaries[summary], region)
		}
		require.Len(t, summaries, 1)
	})
}
