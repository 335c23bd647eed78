package embedded

import (
	"context"
	"errors"
	"net"
	"net/url"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = time.Minute

// hideInstalled makes the machine look as if it had no servers.
func hideInstalled(t *testing.T) {
	t.Setenv("PATH", "")
	forPostgres, forRedis := postgresDirs, redisDirs
	postgresDirs, redisDirs = nil, nil
	t.Cleanup(func() { postgresDirs, redisDirs = forPostgres, forRedis })
}

func listening(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	conn, err := net.Dial("tcp", u.Host)
	return err == nil && conn.Close() == nil
}

// exerciseRedis checks what every kind of server must do, and returns a client.
func exerciseRedis(t *testing.T, r *Redis) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(r.URL)
	require.NoError(t, err)
	client, stranger := redis.NewClient(options), redis.NewClient(&redis.Options{Addr: options.Addr})
	t.Cleanup(func() {
		assert.NoError(t, client.Close())
		assert.NoError(t, stranger.Close())
		assert.NoError(t, r.Stop())
		assert.NoError(t, r.Stop())
		assert.False(t, listening(r.URL))
	})

	assert.ErrorContains(t, stranger.Get(t.Context(), "claim").Err(), "NOAUTH")
	require.NoError(t, client.Set(t.Context(), "claim", "mine", 20*time.Millisecond).Err())
	assert.Eventually(t, func() bool { return errors.Is(client.Get(t.Context(), "claim").Err(), redis.Nil) }, patience, 10*time.Millisecond)

	require.NoError(t, client.Set(t.Context(), "position", "here", 0).Err())
	require.NoError(t, r.Crash(t.Context(), 0))
	assert.ErrorIs(t, client.Get(t.Context(), "position").Err(), redis.Nil, "an empty server has the same address")
	return client
}

func TestInstalledRedis(t *testing.T) {
	r, err := StartRedis(t.Context())
	require.NoError(t, err)
	assert.Regexp(t, `^(Redis|Valkey) \d\S+ from /`, r.Description)
	config, err := exerciseRedis(t, r).ConfigGet(t.Context(), "*").Result()
	require.NoError(t, err)
	assert.Subset(t, config, map[string]string{
		"bind": "127.0.0.1", "unixsocket": "", "save": "", "appendonly": "no", "maxmemory-policy": "noeviction",
	})
}

func TestRedisFallsBackOnlyWhenAllowed(t *testing.T) {
	hideInstalled(t)
	_, err := StartInstalledRedis(t.Context())
	require.ErrorIs(t, err, ErrNotInstalled)

	r, err := StartRedis(t.Context())
	require.NoError(t, err)
	assert.Contains(t, r.Description, "miniredis")
	exerciseRedis(t, r)
}

func TestLaunchRetriesATakenPort(t *testing.T) {
	rival, err := net.Listen("tcp", loopback+":0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = rival.Close() })
	path, _, err := findRedis()
	require.NoError(t, err)

	l, losses := redisLauncher(path, "secret"), portAttempts+1
	l.pickPort = func() (string, error) {
		if losses--; losses < 0 {
			return freePort()
		}
		return strconv.Itoa(rival.Addr().(*net.TCPAddr).Port), nil
	}
	_, _, err = l.launch(t.Context())
	require.ErrorContains(t, err, "in use", "it gives up in the end")

	server, addr, err := l.launch(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, rival.Addr().String(), addr)
	assert.NoError(t, server.Stop(syscall.SIGTERM, patience))
}

func TestLaunchStopsTheServerWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	cmd := exec.Command("sleep", "60")
	l := redisLauncher("", "")
	l.command = func(string) *exec.Cmd { return cmd }
	_, _, err := l.launch(ctx)
	require.ErrorIs(t, err, context.Canceled)
	assert.NotNil(t, cmd.ProcessState)
}
