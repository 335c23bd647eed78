package testcluster

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// Node is one node's process.
type Node struct {
	// Client makes single attempts at this node alone, as an operator.
	*client.Client
	Region                string
	Listen                config.Listen
	PostgresURL, RedisURL string
	// Env holds the node's settings for its next start.
	Env []string
	// Binary is the onecab of its next start; empty for this build.
	Binary string

	c             *Cluster
	settings, log string
	process       *child.Process
}

// ReservePorts picks ports that no other test takes, even while its nodes are down.
func ReservePorts(t testing.TB) int {
	for {
		base, err := devcluster.FreeBasePort()
		require.NoError(t, err)
		lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("onecab-test-ports-%d-%d", os.Getuid(), base)))
		locked, err := lock.TryLock()
		if require.NoError(t, err); locked {
			t.Cleanup(func() { assert.NoError(t, errors.Join(os.Remove(lock.Path()), lock.Unlock())) })
			return base
		}
	}
}

// Node returns a region's first node, the one that peers and the cluster file know.
func (c *Cluster) Node(region string) *Node { return c.nodes[region] }

// AddNode starts another node on a region's database and Redis.
func (c *Cluster) AddNode(region string) *Node {
	n := c.newNode(region, c.Node(region).PostgresURL, c.Node(region).RedisURL)
	n.Start()
	return n
}

func (c *Cluster) newNode(region, postgresURL, redisURL string) *Node {
	n := &Node{
		Region: region, Listen: devcluster.Listen(c.basePort, c.started), PostgresURL: postgresURL, RedisURL: redisURL,
		c: c, log: c.Dir.Path(fmt.Sprintf("%s-%d.log", region, c.started)),
	}
	c.started++
	n.Env = slices.Concat(c.env, []string{
		"ONECAB_LISTEN_GRPC=" + n.Listen.GRPC, "ONECAB_LISTEN_HTTP=" + n.Listen.HTTP,
		"ONECAB_LISTEN_METRICS=" + n.Listen.Metrics, "ONECAB_LISTEN_PEER=" + n.Listen.Peer,
	})
	var err error
	n.settings, err = c.Dir.WriteNode(region, n.Listen, postgresURL, redisURL, c.payments)
	require.NoError(c.t, err)
	n.Client, err = client.New([]string{n.Listen.GRPC}, c.Token(auth.Admin), client.WithoutRetries())
	require.NoError(c.t, err)
	c.t.Cleanup(func() {
		n.Kill()
		assert.NoError(c.t, n.Close())
		assert.NotRegexp(c.t, "DATA RACE|panic:", n.Log())
		if c.t.Failed() {
			c.t.Logf("the log of %s:\n%.8000s", filepath.Base(n.log), n.Log())
		}
	})
	return n
}

func (n *Node) addresses() cluster.Region {
	return cluster.Region{GRPC: n.Listen.GRPC, HTTP: "http://" + n.Listen.HTTP, Metrics: "http://" + n.Listen.Metrics + "/metrics"}
}

// Command returns onecab as a process of its own.
func Command(t testing.TB, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// CommandOf is Command for another build, whose data races are past mending.
func CommandOf(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0 report_bugs=0")
	return cmd
}

func (n *Node) spawn() {
	log, err := os.OpenFile(n.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(n.c.t, err)
	cmd := Command(n.c.t, "serve", "--config", n.settings)
	if n.Binary != "" {
		cmd = CommandOf(n.Binary, cmd.Args[1:]...)
	}
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append(cmd.Env, n.Env...)
	n.process, err = child.Start(cmd, syscall.SIGKILL)
	require.NoError(n.c.t, errors.Join(err, log.Close()))
}

// Start starts a node that is down, and returns once it answers.
func (n *Node) Start() {
	n.c.t.Helper()
	n.spawn()
	Await(n.c.t, func(t *assert.CollectT) {
		_, err := n.ListCities(n.c.t.Context(), &onecabv1.ListCitiesRequest{})
		if require.NoError(t, err); n == n.c.Node(n.Region) { // that client must have reconnected too
			_, err = n.c.At(n.Region).ListCities(n.c.t.Context(), &onecabv1.ListCitiesRequest{})
			require.NoError(t, err)
		}
	})
}

// Kill ends the node with SIGKILL.
func (n *Node) Kill() {
	if n.process != nil {
		_ = n.process.Stop(syscall.SIGKILL, Patience) // it may have ended by itself
	}
}

// Stop ends the node with SIGTERM, and requires a clean exit.
func (n *Node) Stop() { require.NoError(n.c.t, n.process.Stop(syscall.SIGTERM, Patience)) }

// Signal sends the node a signal, such as SIGSTOP.
func (n *Node) Signal(sig syscall.Signal) { require.NoError(n.c.t, syscall.Kill(n.process.Pid(), sig)) }

// Log returns all that the node has logged.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.log)
	return string(log)
}

// Metric scrapes the node, and sums the series of a metric whose labels contain
// each of some texts. It requires that there is one.
func (n *Node) Metric(t require.TestingT, name string, labels ...string) (sum float64) {
	req, err := http.NewRequestWithContext(n.c.t.Context(), http.MethodGet, n.addresses().Metrics, http.NoBody)
	require.NoError(t, err)
	res, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = res.Body.Close() }()
	found := false
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		series, text, _ := strings.Cut(lines.Text(), " ")
		lacks := func(label string) bool { return !strings.Contains(series, label) }
		if metric, _, _ := strings.Cut(series, "{"); metric == name && !slices.ContainsFunc(labels, lacks) {
			value, err := strconv.ParseFloat(text, 64)
			require.NoError(t, err)
			sum, found = sum+value, true
		}
	}
	require.True(t, found, "no series of %s has %q", name, labels)
	return sum
}
