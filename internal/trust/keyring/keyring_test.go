package keyring

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/cli/setup"
	"github.com/onecab/onecab/internal/config"
)

func settings(t *testing.T, overrides ...string) (dir string, c config.Node) {
	dir = t.TempDir()
	_, err := setup.Init(dir, []string{"a=localhost", "b=localhost"})
	require.NoError(t, err)
	c, err = config.Load(filepath.Join(dir, "a", "node.yaml"), overrides...)
	require.NoError(t, err)
	return dir, c
}

func TestAnotherRegionsCredentialsAreMistakes(t *testing.T) {
	_, c := settings(t, "tls.cert_file=../b/tls.crt", "tls.key_file=../b/tls.key", "auth.peer_token_file=../b/peer.token")
	var m config.Mistakes
	Open(c, true, &m)
	require.EqualError(t, m, `tls.cert_file: the certificate must have the region's name, "a", among its DNS names
auth.peer_token_file: the token must have the role peer and the subject a`)
}

func TestACertificateIsTakenUpOnlyWithItsKey(t *testing.T) {
	dir, c := settings(t)
	var m config.Mistakes
	k := Open(c, true, &m)
	require.Empty(t, m)
	old := k.certificate.get()

	_, err := setup.Renew(dir)
	require.NoError(t, err)
	require.NoError(t, os.Rename(c.TLS.KeyFile, c.TLS.KeyFile+".late"))
	k.settle()
	require.Same(t, old, k.certificate.get())

	require.NoError(t, os.Rename(c.TLS.KeyFile+".late", c.TLS.KeyFile))
	k.settle()
	require.NotEqual(t, old.Leaf.SerialNumber, k.certificate.get().Leaf.SerialNumber)
}

func TestATokenMayArriveBeforeItsKey(t *testing.T) {
	_, c := settings(t)
	_, next := settings(t)
	var m config.Mistakes
	k := Open(c, true, &m)
	old := k.token.get()

	require.NoError(t, os.Rename(next.Auth.PeerTokenFile, c.Auth.PeerTokenFile))
	k.settle()
	require.Equal(t, old, k.token.get())

	require.NoError(t, os.Rename(next.Auth.PublicKeys[0], c.Auth.PublicKeys[0]))
	k.settle()
	require.NotEqual(t, old.Bearer, k.token.get().Bearer)
}

func (k *Keyring) settle() {
	k.refresh()
	k.refresh()
}
