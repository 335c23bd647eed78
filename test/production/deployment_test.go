// Package production_test runs deployments as an operator would: written by init,
// over TLS, a process for each node.
package production_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/devcluster"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestMain(m *testing.M) { tc.Main(m) }

type deployment struct {
	t        *testing.T
	dir      string
	basePort int
	placed   int
	listen   map[string]config.Listen // of each region's first node
}

// deploy runs init, and starts nothing.
func deploy(t *testing.T, regions ...string) *deployment {
	d := &deployment{t: t, dir: t.TempDir(), basePort: tc.ReservePorts(t), listen: map[string]config.Listen{}}
	args := []string{"init", d.dir}
	for _, region := range regions {
		args = append(args, "--region", d.place(region))
	}
	d.run(args...)
	return d
}

// must unwraps a result that must be no error.
func must[V any](value V, err error) func(require.TestingT) V {
	return func(t require.TestingT) V {
		require.NoError(t, err)
		return value
	}
}

func (d *deployment) nextPorts() config.Listen {
	d.placed++
	return devcluster.Listen(d.basePort, d.placed)
}

func (d *deployment) place(region string) string {
	d.listen[region] = d.nextPorts()
	return region + "=" + d.listen[region].GRPC
}

func (d *deployment) path(name string) string { return filepath.Join(d.dir, name) }

func (d *deployment) read(name string) string { return must(config.ReadText(d.path(name)))(d.t) + "\n" }

func (d *deployment) write(name, text string) {
	require.NoError(d.t, os.WriteFile(d.path(name), []byte(text), 0o600))
}

// try runs a command with the deployment's cluster file.
func (d *deployment) try(args ...string) tc.Output {
	return tc.Run(d.t, append(args, "--cluster", d.path("cluster.json"))...)
}

// run is try for a command that must succeed.
func (d *deployment) run(args ...string) string {
	d.t.Helper()
	out := d.try(args...)
	require.Zero(d.t, out.Status, out.Stdout+out.Stderr)
	return out.Stdout
}

func (d *deployment) token(role auth.Role, subject string, life time.Duration) string {
	return must(auth.Sign(d.path("signing.key"), auth.Identity{Subject: subject, Role: role, Expires: time.Now().Add(life)}))(d.t)
}

// trust returns what a caller needs to reach the deployment, and a peer too if it
// has a certificate.
func (d *deployment) trust(certificates ...tls.Certificate) *tls.Config {
	authorities := x509.NewCertPool()
	require.True(d.t, authorities.AppendCertsFromPEM([]byte(d.read("ca.pem"))))
	return &tls.Config{RootCAs: authorities, Certificates: certificates}
}

func (d *deployment) certificate(region string) tls.Certificate {
	return must(tls.LoadX509KeyPair(d.path(region+"/tls.crt"), d.path(region+"/tls.key")))(d.t)
}

// settings returns the flags for a region's nodes, and gives it servers on first use.
func (d *deployment) settings(region string) []string {
	if _, err := os.Stat(d.path(region + "/postgres.url")); err != nil {
		d.write(region+"/postgres.url", testdb.Postgres(d.t))
		d.write(region+"/redis.url", testdb.Redis(d.t))
		d.write(region+"/node.yaml", d.read(region+"/node.yaml")+"postgres_url_file: postgres.url\nredis_url_file: redis.url\n")
	}
	return []string{"--config", d.path(region + "/node.yaml")}
}

type node struct {
	*deployment
	at      config.Listen
	args    []string
	logFile string
	process *child.Process
}

// serve starts a region's first node, with some settings as KEY=VALUE.
func (d *deployment) serve(region string, settings ...string) *node {
	return d.serveAt(region, d.listen[region], settings...)
}

// serveAnother starts a further node of a region.
func (d *deployment) serveAnother(region string) *node {
	at := d.nextPorts()
	return d.serveAt(region, at, "listen.grpc="+at.GRPC, "listen.http="+at.HTTP, "listen.metrics="+at.Metrics, "listen.peer="+at.Peer)
}

func (d *deployment) serveAt(region string, at config.Listen, settings ...string) *node {
	n := &node{deployment: d, at: at, args: append([]string{"serve"}, d.settings(region)...), logFile: filepath.Join(d.t.TempDir(), "log")}
	for _, setting := range settings {
		n.args = append(n.args, "--set", setting)
	}
	n.spawn()
	d.t.Cleanup(func() {
		_ = n.process.Stop(syscall.SIGKILL, tc.Patience) // it may have ended by itself
		assert.NotRegexp(d.t, `DATA RACE|panic:|eyJ[\w-]+\.|PRIVATE KEY`, n.log())
		if d.t.Failed() {
			d.t.Logf("the log of %s:\n%.6000s", region, n.log())
		}
	})
	return n
}

func (n *node) spawn() {
	log := must(os.OpenFile(n.logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))(n.t)
	cmd := tc.Command(n.t, n.args...)
	cmd.Stdout, cmd.Stderr = log, log
	var err error
	n.process, err = child.Start(cmd, syscall.SIGKILL)
	require.NoError(n.t, errors.Join(err, log.Close()))
}

func (n *node) log() string { return string(must(os.ReadFile(n.logFile))(n.t)) }

func (n *node) restart() {
	require.NoError(n.t, n.process.Stop(syscall.SIGTERM, tc.Patience))
	n.spawn()
	n.awaitReady()
}

// get sends a request over a new connection, with a token if there is one.
func (n *node) get(t require.TestingT, url, token string) (status int, body string) {
	req := must(http.NewRequestWithContext(tc.Context(n.t), http.MethodGet, url, http.NoBody))(t)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := (&http.Transport{TLSClientConfig: n.trust(), ForceAttemptHTTP2: true, DisableKeepAlives: true}).RoundTrip(req)
	require.NoError(t, err)
	defer func() { _ = res.Body.Close() }()
	return res.StatusCode, string(must(io.ReadAll(res.Body))(t))
}

func (n *node) awaitProbe(path string, want int) {
	n.t.Helper()
	tc.Await(n.t, func(t *assert.CollectT) {
		status, _ := n.get(t, fmt.Sprint("http://", n.at.Metrics, path), "")
		require.Equal(t, want, status)
	})
}

func (n *node) awaitReady() *node {
	n.t.Helper()
	n.awaitProbe("/readyz", http.StatusOK)
	return n
}

// client makes single attempts at this node alone.
func (n *node) client(token string) *client.Client {
	c := must(client.New([]string{n.at.GRPC}, token, client.WithTLS(n.trust()), client.WithoutRetries()))(n.t)
	n.t.Cleanup(func() { assert.NoError(n.t, c.Close()) })
	return c
}

func (n *node) admin() *client.Client { return n.client(n.token(auth.Admin, "operator", time.Hour)) }

// awaitPeers returns once each node reaches all the regions that it knows, and has
// some number of alarms.
func awaitPeers(alarms int, nodes ...*node) {
	for _, n := range nodes {
		n.t.Helper()
		admin := n.awaitReady().admin()
		tc.Await(n.t, func(t *assert.CollectT) {
			status := must(admin.GetStatus(n.t.Context(), &onecabv1.GetStatusRequest{}))(t)
			require.False(t, slices.ContainsFunc(status.GetLinks(), func(l *onecabv1.Link) bool { return !l.GetReachable() }), status.GetLinks())
			require.Len(t, status.GetAlarms(), alarms)
		})
	}
}

// watch opens a stream that stays silent, and returns how to await its end.
func (n *node) watch(token string) (ended func() error, err error) {
	stream, err := n.client(token).WatchDriver(tc.Context(n.t), &onecabv1.WatchDriverRequest{DriverId: "idle", CityId: "test-a"})
	if err == nil {
		_, err = stream.Recv()
	}
	return func() (err error) {
		for err == nil {
			_, err = stream.Recv()
		}
		return err
	}, err
}
