//go:build netns && linux

package netns_test

import (
	"bytes"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/devcluster"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// basePort is free, as the namespaces are new.
const basePort = 7100

// region is one node in a namespace of its own, and a caller beside it.
type region struct {
	tc.Caller
	host namespace
	ip   string
}

// startRegions runs the default regions, with only their peer traffic going through the router.
func startRegions(t *testing.T, wan *router) map[string]*region {
	dir, regions := devcluster.Dir(t.TempDir()), map[string]*region{}
	layout, err := topology.Load("")
	require.NoError(t, err)
	require.NoError(t, dir.WriteTopology(layout, basePort))
	file, err := os.ReadFile(dir.Path("topology.yaml"))
	require.NoError(t, err)
	token, err := dir.Token(auth.Admin, "test")
	require.NoError(t, err)

	settings := map[*region]string{}
	for i, spec := range layout.Regions {
		r, listen := &region{Caller: tc.Caller{T: t}}, devcluster.Listen(basePort, i)
		r.host, r.ip = wan.addHost(spec.Name)
		listen.Peer = strings.Replace(listen.Peer, "127.0.0.1", r.ip, 1)
		file = bytes.Replace(file, []byte(spec.Peer), []byte(listen.Peer), 1)
		settings[r], err = dir.WriteNode(spec.Name, listen, r.reach(t, testdb.Postgres(t)), r.reach(t, testdb.Redis(t)), "")
		require.NoError(t, err)
		r.API, err = client.New([]string{listen.GRPC}, token, client.WithoutRetries(), client.WithDialOptions(grpc.WithContextDialer(r.host.dial)))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, r.API.Close()) })
		regions[spec.Name] = r
	}
	require.NoError(t, os.WriteFile(dir.Path("topology.yaml"), file, 0o600))
	for r, path := range settings {
		r.serve(t, path)
	}
	return regions
}

// reach makes a server's URL good inside the region's namespace.
func (r *region) reach(t *testing.T, server string) string {
	parsed, err := url.Parse(server)
	require.NoError(t, err)
	r.host.bringIn(t, parsed.Host)
	return server
}

func (r *region) serve(t *testing.T, settings string) {
	var log bytes.Buffer
	onecab := tc.Command(t, "serve", "--config", settings)
	cmd := exec.Command("ip", slices.Concat([]string{"netns", "exec", string(r.host)}, onecab.Args)...)
	cmd.Env = slices.Concat(onecab.Env, []string{"ONECAB_ALLOW_PLAINTEXT=true"})
	cmd.Stdout, cmd.Stderr = &log, &log
	node, err := child.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, node.Stop(syscall.SIGKILL, tc.Patience))
		if assert.NotRegexp(t, "DATA RACE|panic:", log.String()); t.Failed() {
			t.Logf("the log of %s:\n%s", r.host, &log)
		}
	})
}

// awaitPeers returns once the region reaches exactly some peers.
func (r *region) awaitPeers(want ...string) {
	r.T.Helper()
	tc.Await(r.T, func(t *assert.CollectT) {
		status, err := r.API.GetStatus(r.T.Context(), &onecabv1.GetStatusRequest{})
		require.NoError(t, err)
		var reachable []string
		for _, link := range status.GetLinks() {
			if link.GetReachable() {
				reachable = append(reachable, link.GetPeer())
			}
		}
		require.ElementsMatch(t, want, reachable)
	})
}

// awaitCopies returns the region's own copies of all bookings, once they are up to date.
func (r *region) awaitCopies() (states map[string]onecabv1.BookingState) {
	r.T.Helper()
	tc.Await(r.T, func(t *assert.CollectT) {
		res, err := r.API.ListBookings(r.T.Context(), &onecabv1.ListBookingsRequest{})
		require.NoError(t, err)
		require.Empty(t, res.GetUnreachableRegions())
		states = map[string]onecabv1.BookingState{}
		for _, b := range res.GetBookings() {
			states[b.GetId()] = b.GetState()
		}
	})
	return states
}
