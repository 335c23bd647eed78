package production_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// awaitReloads returns once each node has taken up some settings' files so many times.
func awaitReloads(nodes []*node, times int, settings ...string) {
	for _, n := range nodes {
		tc.Await(n.t, func(t *assert.CollectT) {
			for _, setting := range settings {
				require.Regexp(t, strings.Repeat(`(?s)reloaded a credential[^\n]*"`+setting+`".*`, times), n.log())
			}
		})
	}
}

func TestEveryKeyIsReplacedWithoutARestart(t *testing.T) {
	t.Parallel()
	d, next := deploy(t, "a", "b"), deploy(t, "a")
	d.addLondon("b")
	nodes := []*node{d.serve("a"), d.serve("b")}
	a := nodes[0]
	awaitPeers(0, nodes...)
	oldToken, oldCertificate := d.token(auth.Backend, "app", time.Hour), d.certificate("b")
	ended := must(a.watch(oldToken))(t)
	oldPeer := a.dialAsPeer(oldCertificate)
	require.Equal(t, codes.OK, ping(t, oldPeer, d.token(auth.Peer, "b", time.Hour)))

	// Trust the new beside the old.
	for _, name := range []string{"signing.pub", "ca.pem"} {
		d.write(name, next.read(name)+d.read(name))
	}
	awaitReloads(nodes, 1, "auth.public_keys", "tls.peer_ca_file")
	must(a.client(oldToken).ListCities(t.Context(), &onecabv1.ListCitiesRequest{}))(t)

	// Use the new.
	for _, name := range []string{"signing.key", "ca.key"} {
		d.write(name, next.read(name))
	}
	d.run("renew", d.dir)
	awaitReloads(nodes, 1, "tls.cert_file", "auth.peer_token_file")

	// Drop the old.
	for _, name := range []string{"signing.pub", "ca.pem"} {
		d.write(name, next.read(name))
	}
	awaitReloads(nodes, 2, "auth.public_keys", "tls.peer_ca_file")

	require.ErrorIs(t, ended(), client.Unauthenticated)
	_, err := a.client(oldToken).ListCities(t.Context(), &onecabv1.ListCitiesRequest{})
	require.ErrorIs(t, err, client.Unauthenticated)
	peerToken := d.token(auth.Peer, "b", time.Hour)
	require.Equal(t, codes.Unauthenticated, ping(t, oldPeer, peerToken), "on a connection that was open")
	require.Equal(t, codes.Unavailable, ping(t, a.dialAsPeer(oldCertificate), peerToken))
	forwarder := a.admin()
	tc.Await(t, func(c *assert.CollectT) { must(forwarder.BookRide(t.Context(), tc.Request("lon", "rider", "key")))(c) })
	awaitPeers(0, nodes...)
	tc.Await(t, func(c *assert.CollectT) { require.Zero(c, d.try("status").Status, "with the renewed cluster file") })
}

func TestDeletingAPublicKeysFileWithdrawsIt(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a")
	d.run("token", "keygen", d.path("spare"))
	n := d.serve("a", "auth.public_keys=../signing.pub,../spare.pub").awaitReady()
	ended := must(n.watch(d.token(auth.Backend, "app", time.Hour)))(t)
	require.NoError(t, os.Remove(d.path("signing.pub")))
	require.ErrorIs(t, ended(), client.Unauthenticated)
}
