//go:build deploy

package deploy_test

import (
	"io"
	"io/fs"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

// container is what a manifest gives the image. The process sees no other variable.
type container struct {
	args  []string
	env   map[string]string
	files map[string]string // the text at each path
}

// mount adds a file or a directory.
func (c container) mount(t *testing.T, source, target string) {
	require.NoError(t, filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			c.files[target+strings.TrimPrefix(path, source)] = read(t, path)
		}
		return err
	}))
}

// machine stands in for a container engine: it runs the binary in a directory of
// a container's files, and moves the addresses that nodes listen on to loopback.
type machine struct {
	binary   string
	loopback map[string]string // for each HOST:PORT
}

// startNodes runs a node for each host on a real PostgreSQL and Redis, and returns
// once each hears the others.
func startNodes(t *testing.T, binary string, nodes map[string]container) machine {
	m := machine{binary, map[string]string{}}
	port, err := devcluster.FreeBasePort()
	require.NoError(t, err)
	for host, c := range nodes {
		for key, address := range listenAddresses(t, c) {
			require.Regexp(t, `^:\d+$`, address, "other containers could not reach %s", key)
			m.loopback[host+address] = net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
			c.env[config.Variable(key)] = m.loopback[host+address]
			port++
		}
		for key, url := range map[string]string{"postgres_url": testdb.Postgres(t), "redis_url": testdb.Redis(t)} {
			require.Contains(t, c.env, config.Variable(key))
			c.env[config.Variable(key)] = url
		}
	}
	for _, c := range nodes {
		cmd := m.command(t, c)
		cmd.Stderr = t.Output()
		node, err := child.Start(cmd, syscall.SIGKILL)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, node.Stop(syscall.SIGKILL, testcluster.Patience)) })
	}
	for _, c := range nodes {
		metrics := c.env[config.Variable("listen.metrics")]
		testcluster.Await(t, func(t *assert.CollectT) {
			get(t, metrics+"/readyz")
			assert.Len(t, captures(`(?m)^onecab_peer_reachable(.*) 1$`, get(t, metrics+"/metrics")), len(nodes)-1)
		})
	}
	return m
}

// listenAddresses reads a node's settings, which its last argument names.
func listenAddresses(t *testing.T, c container) map[string]string {
	settings := config.Default()
	require.NoError(t, config.Decode([]byte(c.files[c.args[len(c.args)-1]]), &settings))
	at := settings.Listen
	return map[string]string{"listen.grpc": at.GRPC, "listen.http": at.HTTP, "listen.metrics": at.Metrics, "listen.peer": at.Peer}
}

func (m machine) command(t *testing.T, c container) *exec.Cmd {
	var moves []string
	for from, to := range m.loopback {
		moves = append(moves, from, to)
	}
	root, toLoopback := t.TempDir(), strings.NewReplacer(moves...)
	for path, text := range c.files {
		write(t, root+path, toLoopback.Replace(text))
	}
	inRoot := func(value string) string {
		if filepath.IsAbs(value) {
			return root + value
		}
		return value
	}
	cmd := exec.Command(m.binary)
	for _, arg := range c.args {
		cmd.Args = append(cmd.Args, inRoot(arg))
	}
	for name, value := range c.env {
		cmd.Env = append(cmd.Env, name+"="+inRoot(value))
	}
	return cmd
}

// address returns where a node that listens on a port of a host is to be found.
func (m machine) address(t *testing.T, host string, port int) string {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	require.Contains(t, m.loopback, address, "no node listens there")
	return m.loopback[address]
}

// book has the command line book a ride in the first region's test city through
// the second, which takes TLS to the caller and mutual TLS to the peer.
func (m machine) book(t *testing.T, cli container) {
	cli.args = []string{"book", "--region", regions[1], "--rider", "rider-1", "--pickup", "-29.9,-128.9", "--dropoff", "-29.85,-128.9"}
	assert.Contains(t, output(t, m.command(t, cli)), "test-"+regions[0])
}

// get returns the body of a plain HTTP request that must succeed.
func get(t require.TestingT, addressAndPath string) string {
	res, err := http.Get("http://" + addressAndPath)
	require.NoError(t, err)
	defer func() { _ = res.Body.Close() }()
	body, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, res.StatusCode, "%s: %s", addressAndPath, body)
	return string(body)
}
