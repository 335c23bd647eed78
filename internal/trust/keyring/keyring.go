// Package keyring holds what a node trusts and what it proves itself with: public
// keys, its token, its certificate and its peers' authorities. It follows their
// files, so each can be replaced while the node runs.
package keyring

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/transport"
)

// Files are polled, which also works for a mounted secret, whose symbolic links are swapped.
const pollEvery = 500 * time.Millisecond

// Keyring is a node's credentials.
type Keyring struct {
	// Now judges expiry. Replace it with the region's clock before any call is served.
	Now func() time.Time

	region      string
	verifier    watched[*auth.Verifier]
	token       watched[peerToken]
	certificate watched[*tls.Certificate]
	authorities watched[*x509.CertPool]
}

type peerToken struct {
	transport.Bearer
	expires time.Time
}

// Open reads the files that a node's settings name, and notes their mistakes. If
// there are any, the keyring is of no use.
func Open(c config.Node, hasPeers bool, m *config.Mistakes) *Keyring {
	k := &Keyring{Now: time.Now, region: c.Region}
	k.verifier.open(m, "auth.public_keys", parseVerifier, c.Auth.PublicKeys...)
	if c.TLS.KeyFile != "" {
		_, err := config.ReadText(c.TLS.KeyFile)
		m.Note("tls.key_file", err)
	}
	k.certificate.open(m, "tls.cert_file", k.parseCertificate(hasPeers), c.TLS.CertFile, c.TLS.KeyFile)
	k.authorities.open(m, "tls.peer_ca_file", parseAuthorities, c.TLS.PeerCAFile)
	if !hasPeers {
		return k
	}
	m.Require(c.Auth.PeerTokenFile != "", "auth.peer_token_file", "is required to reach other regions")
	m.Require(!c.TLS.On() || c.TLS.PeerCAFile != "", "tls.peer_ca_file", "is required to reach other regions")
	k.token.open(m, "auth.peer_token_file", k.parseToken, c.Auth.PeerTokenFile)
	return k
}

// Run takes up changes to the files until ctx ends.
func (k *Keyring) Run(ctx context.Context) {
	for wake.Sleep(ctx, pollEvery) == nil {
		k.refresh()
	}
}

func (k *Keyring) refresh() {
	k.verifier.refresh()
	k.token.refresh()
	k.certificate.refresh()
	k.authorities.refresh()
}

func parseVerifier(texts []string) (*auth.Verifier, error) {
	return auth.NewVerifier([]byte(strings.Join(texts, "\n")))
}

func (k *Keyring) parseToken(texts []string) (peerToken, error) {
	verifier := k.verifier.get()
	if verifier == nil { // that is the mistake to report
		return peerToken{}, nil
	}
	id, err := verifier.Verify(texts[0], k.Now())
	if err == nil && (id.Role != auth.Peer || id.Subject != k.region) {
		err = fmt.Errorf("the token must have the role %s and the subject %s", auth.Peer, k.region)
	}
	return peerToken{transport.Bearer(texts[0]), id.Expires}, err
}

// Authenticate returns the identity in an incoming call's token.
func (k *Keyring) Authenticate(ctx context.Context) (auth.Identity, error) {
	return k.verifier.get().Authenticate(ctx, k.Now())
}

// AwaitLapse returns once the token of an incoming call has expired or lost its
// key, or the call has ended.
func (k *Keyring) AwaitLapse(ctx context.Context) error {
	for {
		keys := k.verifier.current.Load()
		id, err := keys.value.Authenticate(ctx, k.Now())
		if err != nil {
			return err
		}
		select {
		case <-keys.replaced:
		case <-time.After(id.Expires.Sub(k.Now())):
		case <-ctx.Done():
			return nil
		}
	}
}

// SecondsLeft returns how long the certificate and the peer token stay good.
func (k *Keyring) SecondsLeft() map[string]float64 {
	left := map[string]float64{}
	if certificate := k.certificate.get(); certificate != nil {
		left["certificate"] = time.Until(certificate.Leaf.NotAfter).Seconds()
	}
	if expires := k.token.get().expires; !expires.IsZero() {
		left["peer_token"] = expires.Sub(k.Now()).Seconds()
	}
	return left
}
