package resilience_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/dbfault"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/redisurl"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// freezable puts a proxy before a Redis, and returns it with the URL through it.
func freezable(t *testing.T, redisURL string) (*dbfault.Proxy, string) {
	u, err := url.Parse(redisURL)
	require.NoError(t, err)
	proxy, err := dbfault.NewProxy("postgres://" + u.Host) // it passes any bytes
	require.NoError(t, err)
	t.Cleanup(proxy.Close)
	through, err := url.Parse(proxy.URL())
	require.NoError(t, err)
	u.Host = through.Host
	return proxy, u.String()
}

func check(t *testing.T, redisURL string) error {
	client, err := redisurl.Open(redisURL)
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Close()) }()
	return fleet.Check(t.Context(), client, "region")
}

func TestFrozenConnectionsToRedisAreReplacedTogether(t *testing.T) {
	t.Parallel()
	proxy, through := freezable(t, testdb.Redis(t))
	client, err := redisurl.Open(through)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(tc.Context(t))
	var (
		hubs    [2]wake.Hub
		running sync.WaitGroup
	)
	t.Cleanup(func() {
		stop()
		running.Wait()
		assert.NoError(t, client.Close())
	})
	for range 8 { // fills the pool
		running.Go(func() { client.Do(ctx, "BLPOP", "nothing", 0.3) })
	}
	running.Wait()
	woken := hubs[1].Watch(wake.Links)
	for i := range hubs {
		running.Go(func() { hubs[i].Bridge(ctx, client, "channel") })
	}
	awaitWakeUp := func() {
		select {
		case <-woken.Signal.(sched.Channel):
		case <-ctx.Done():
			require.Fail(t, "no wake-up")
		}
	}
	awaitWakeUp()

	proxy.Freeze()
	proxy.Thaw()
	failures := 0
	for client.Ping(ctx).Err() != nil && ctx.Err() == nil {
		failures++
	}
	require.LessOrEqual(t, failures, 1)
	awaitWakeUp() // by the new subscription
	hubs[0].Notify(wake.Links)
	awaitWakeUp()
}

func TestADriverWhoseReleaseWasLostIsFreeByTheNextHeartbeat(t *testing.T) {
	t.Parallel()
	base := freePorts(t)
	redis := startServer(t, base, "save \"\"")
	c := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient(fmt.Sprint("ONECAB_REDIS_URL=redis://127.0.0.1:", base))})
	in := c.In(tc.India)
	driver := in.Driver("bom", "driver", 0)
	first := in.Book("bom", "rider", "first").GetId()
	driver.AwaitOffer()

	require.NoError(t, redis.Save(t.Context()).Err())
	redis.kill()
	in.Cancel(first)
	tc.Await(t, func(t *assert.CollectT) {
		require.Contains(t, c.Node(tc.India).Log(), "could not release drivers")
		require.Contains(t, c.Node(tc.India).Log(), `"library":"go-redis"`)
	})
	redis.start()
	second := in.Book("bom", "rider", "second").GetId()
	tc.Await(t, func(t *assert.CollectT) {
		res, _ := in.API.Heartbeat(tc.Context(in.T), &onecabv1.HeartbeatRequest{DriverId: driver.ID, CityId: driver.City, Location: driver.At})
		require.Equal(t, second, res.GetOffer().GetBookingId())
	})
	for line := range strings.Lines(c.Node(tc.India).Log()) {
		require.True(t, json.Valid([]byte(line)), line)
	}
}

func TestACheckNamesWhatIsWrongWithRedis(t *testing.T) {
	t.Parallel()
	ctx, base := t.Context(), freePorts(t)
	redis := startServer(t, base, "save \"\"\nrename-command CONFIG hidden\n"+
		"user cab on >hunter2 ~* &* +@all\nuser blind on >hunter2 ~* +@all -info\nuser mute on >hunter2 ~* +@all -@scripting")
	as := func(user string) string { return fmt.Sprintf("redis://%s@127.0.0.1:%d", user, base) }
	good := as("cab:hunter2")
	requireFault := func(redisURL, text string, lasting bool) {
		t.Helper()
		var fault *fleet.Fault
		require.ErrorAs(t, check(t, redisURL), &fault)
		require.ErrorContains(t, fault, text)
		require.Equal(t, lasting, fault.Lasting, text)
		require.NotRegexp(t, `hunter|127\.0\.0\.1`, fault.Error())
	}
	while := func(do, undo []any, text string, lasting bool) {
		t.Helper()
		require.NoError(t, redis.Do(ctx, do...).Err())
		requireFault(good, text, lasting)
		require.NoError(t, redis.Do(ctx, undo...).Err())
		require.NoError(t, check(t, good))
	}
	set := func(name, value string) []any { return []any{"hidden", "set", name, value} }

	while(set("maxmemory-policy", "volatile-lru"), set("maxmemory-policy", "noeviction"), "maxmemory-policy is volatile-lru", true)
	while(set("maxmemory", "1"), set("maxmemory", "0"), "out of memory", false)
	while([]any{"replicaof", "127.0.0.1", base + 1}, []any{"replicaof", "no", "one"}, "read-only replica", true)
	requireFault(as("cab:hunter3"), "refuses the user name or password", true)
	requireFault(as("blind:hunter2"), "whether it evicts is unknown", false)
	requireFault(as("mute:hunter2"), "NOPERM", true)
	requireFault(good+"/99", "DB index is out of range", true)
	requireFault(strings.Replace(good, "redis", "redis+cluster", 1), "cluster support disabled", true)
	require.NoError(t, syscall.Kill(redis.process.Pid(), syscall.SIGSTOP))
	requireFault(good, "does not answer", false)
	redis.kill()
	requireFault(good, "does not answer", false)
}

func TestANodeStartsWithoutRedisButNotWithOneThatRefusesIt(t *testing.T) {
	t.Parallel()
	c := regionOn(t, fmt.Sprint("redis://127.0.0.1:", freePorts(t)))
	node := c.Node(tc.India)
	require.Contains(t, node.Log(), "Redis does not answer")
	node.Kill()
	node.Env = append(node.Env, "ONECAB_REDIS_URL="+strings.Replace(node.RedisURL, "@", "x@", 1))
	node.Spawn()
	tc.Await(t, func(t *assert.CollectT) {
		require.Contains(t, node.Log(), "Redis refuses the user name or password in redis_url")
	})
	_, err := node.ListCities(tc.Context(t), &onecabv1.ListCitiesRequest{})
	require.Error(t, err)
}

func TestSentinelsWithPasswords(t *testing.T) {
	t.Parallel()
	base := freePorts(t)
	startServer(t, base, "save \"\"\nrequirepass secret")
	watch := fmt.Sprintf("sentinel monitor cabs 127.0.0.1 %d 1\nsentinel auth-pass cabs secret\n", base)
	for i, password := range []string{"", "requirepass secret", "requirepass other"} {
		startServer(t, base+1+i, watch+password, "--sentinel")
	}
	through := func(user string, sentinel int, query string) error {
		return check(t, fmt.Sprintf("redis+sentinel://%s127.0.0.1:%d?%s", user, base+1+sentinel, query))
	}
	require.NoError(t, through(":secret@", 0, "master_name=cabs"))
	require.NoError(t, through(":secret@", 1, "master_name=cabs"))
	require.NoError(t, through(":other@", 2, "master_name=cabs&password=secret"))
	require.ErrorContains(t, through("", 0, "master_name=cabs"), "refuses the user name or password")
	require.ErrorContains(t, through(":secret@", 2, "master_name=cabs"), "refuses the user name or password")
	require.ErrorContains(t, through(":secret@", 0, "master_name=buses"), "know no master")
}
