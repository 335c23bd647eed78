package resilience_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/child"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

// server is a real Redis that can be killed and started again, empty.
type server struct {
	*redis.Client
	t       *testing.T
	port    int
	args    []string
	process *child.Process
}

func startServer(t *testing.T, port int, settings string, args ...string) *server {
	dir := t.TempDir()
	file := filepath.Join(dir, "redis.conf")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "bind 127.0.0.1\nport %d\ndir %q\n%s\n", port, dir, settings), 0o600))
	s := &server{Client: redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port)}), t: t, port: port, args: append([]string{file}, args...)}
	s.start()
	t.Cleanup(func() {
		s.kill()
		assert.NoError(t, s.Close())
	})
	return s
}

func (s *server) start() {
	binary, err := exec.LookPath("redis-server")
	if err != nil {
		binary = "valkey-server"
	}
	s.process, err = child.Start(exec.Command(binary, s.args...), syscall.SIGKILL)
	require.NoError(s.t, err)
	tc.Await(s.t, func(t *assert.CollectT) {
		if err := s.Ping(s.t.Context()).Err(); !redis.IsAuthError(err) {
			require.NoError(t, err)
		}
	})
}

func (s *server) kill() { _ = s.process.Stop(syscall.SIGKILL, tc.Patience) }

func freePorts(t *testing.T) int {
	return tc.ReservePorts(t)
}

func regionOn(t *testing.T, redisURL string) *tc.Cluster {
	return tc.Start(t, tc.Options{Regions: 1, Env: []string{"ONECAB_REDIS_URL=" + redisURL, "ONECAB_LIMITS_OFFER=20s"}})
}

func TestARedisClusterLosesTheNodeThatHoldsTheCity(t *testing.T) {
	t.Parallel()
	ctx, base := t.Context(), freePorts(t)
	const slots = 16384
	var nodes [3]*server
	for i := range nodes {
		nodes[i] = startServer(t, base+i, fmt.Sprintf("save \"\"\ncluster-enabled yes\ncluster-port %d\ncluster-require-full-coverage no", base+3+i))
		require.NoError(t, nodes[i].ClusterAddSlotsRange(ctx, i*slots/3, (i+1)*slots/3-1).Err())
		require.NoError(t, nodes[i].Do(ctx, "CLUSTER", "MEET", "127.0.0.1", base, base+3).Err())
	}
	tc.Await(t, func(t *assert.CollectT) {
		for _, n := range nodes {
			require.Regexp(t, `(?s)cluster_state:ok.*cluster_slots_ok:16384`, n.ClusterInfo(ctx).Val())
		}
	})
	holder := nodes[nodes[0].ClusterKeySlot(ctx, "{bom}").Val()*3/slots]
	url := fmt.Sprintf("redis+cluster://127.0.0.1:%d?addr=127.0.0.1:%d&addr=127.0.0.1:%d", base, base+1, base+2)
	for _, n := range nodes {
		require.NoError(t, n.ConfigSet(ctx, "maxmemory-policy", "allkeys-lru").Err())
		require.ErrorContains(t, check(t, url), "allkeys-lru")
		require.NoError(t, n.ConfigSet(ctx, "maxmemory-policy", "noeviction").Err())
	}
	c := regionOn(t, url)
	underLoad(t, c, c.Cluster, func() {
		require.Positive(t, holder.DBSize(ctx).Val())
		holder.kill()
		c.In(tc.India).Book("bom", "a rider needs no Redis to book", "key")
		holder.start()
	})
}

func TestSentinelFailsRedisOver(t *testing.T) {
	t.Parallel()
	ctx, base := t.Context(), freePorts(t)
	primary := startServer(t, base, "save \"\"\nrepl-diskless-sync-delay 0")
	replica := startServer(t, base+1, fmt.Sprintf("save \"\"\nreplicaof 127.0.0.1 %d", base))
	tc.Await(t, func(t *assert.CollectT) {
		require.Contains(t, replica.Info(ctx, "replication").Val(), "master_link_status:up")
	})
	sentinel := startServer(t, base+2, fmt.Sprintf("sentinel monitor cabs 127.0.0.1 %d 1\nsentinel down-after-milliseconds cabs 3000", base), "--sentinel")
	tc.Await(t, func(t *assert.CollectT) { require.Contains(t, sentinel.Info(ctx, "sentinel").Val(), "slaves=1") })
	c := regionOn(t, fmt.Sprintf("redis+sentinel://127.0.0.1:%d?master_name=cabs", base+2))
	underLoad(t, c, c.Cluster, primary.kill)
	require.Contains(t, replica.Info(ctx, "replication").Val(), "role:master")
}
