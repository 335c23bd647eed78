package keyring

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/transport"
)

// A certificate is for a region if it has the region's name among its DNS names.
func (k *Keyring) parseCertificate(hasPeers bool) func([]string) (*tls.Certificate, error) {
	return func(texts []string) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair([]byte(texts[0]), []byte(texts[1]))
		switch {
		case err != nil:
			return nil, err
		case time.Now().After(pair.Leaf.NotAfter):
			return nil, fmt.Errorf("the certificate expired on %s", pair.Leaf.NotAfter.Format(time.DateOnly))
		case hasPeers && pair.Leaf.VerifyHostname(k.region) != nil:
			return nil, fmt.Errorf("the certificate must have the region's name, %q, among its DNS names", k.region)
		}
		return &pair, nil
	}
}

func parseAuthorities(texts []string) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(texts[0])) {
		return nil, errors.New("there is no certificate in PEM")
	}
	return pool, nil
}

func (k *Keyring) plaintext() bool { return k.certificate.get() == nil }

// peerAuthorities is never nil, which would mean all those that the system knows.
func (k *Keyring) peerAuthorities() *x509.CertPool {
	return cmp.Or(k.authorities.get(), x509.NewCertPool())
}

// AcceptCallers puts TLS on a port for callers, if the node has a certificate.
func (k *Keyring) AcceptCallers(l net.Listener) net.Listener {
	if k.plaintext() {
		return l
	}
	return tls.NewListener(l, &tls.Config{
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return k.certificate.get(), nil },
	})
}

// AcceptPeers puts mutual TLS on the server for peers, if the node has a certificate.
func (k *Keyring) AcceptPeers() grpc.ServerOption {
	if k.plaintext() {
		return grpc.EmptyServerOption{}
	}
	return grpc.Creds(credentials.NewTLS(&tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{
			MinVersion:   tls.VersionTLS13,
			Certificates: []tls.Certificate{*k.certificate.get()},
			ClientAuth:   tls.RequireAndVerifyClientCert,
			ClientCAs:    k.peerAuthorities(),
		}, nil
	}}))
}

// AuthenticatePeer is Authenticate for a call that must come from another region,
// which its token and its certificate must both name.
func (k *Keyring) AuthenticatePeer(ctx context.Context) (auth.Identity, error) {
	id, err := k.Authenticate(ctx)
	switch {
	case err != nil:
		return id, err
	case id.Role != auth.Peer:
		return id, apierror.New(apierror.PermissionDenied, "this port is for other regions")
	case !k.plaintext() && !k.hasCertificateOf(ctx, id.Subject):
		return id, apierror.New(apierror.Unauthenticated, "the connection has no trusted certificate for "+id.Subject+", whom the token names")
	}
	return id, nil
}

// hasCertificateOf checks the authority on every call, because an authority can be removed
// while a connection stays open.
func (k *Keyring) hasCertificateOf(ctx context.Context, region string) bool {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return false
	}
	info, _ := caller.AuthInfo.(credentials.TLSInfo)
	return slices.ContainsFunc(info.State.VerifiedChains, func(chain []*x509.Certificate) bool {
		_, err := chain[len(chain)-1].Verify(x509.VerifyOptions{Roots: k.peerAuthorities(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		return err == nil && chain[0].VerifyHostname(region) == nil
	})
}

// DialPeer returns the credentials for a connection to a region, which must answer
// with a certificate in its own name.
func (k *Keyring) DialPeer(region string) []grpc.DialOption {
	transport := insecure.NewCredentials()
	if !k.plaintext() {
		transport = credentials.NewTLS(&tls.Config{
			MinVersion:           tls.VersionTLS13,
			ServerName:           region,
			RootCAs:              k.peerAuthorities(),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return k.certificate.get(), nil },
		})
	}
	return []grpc.DialOption{grpc.WithTransportCredentials(transport), grpc.WithPerRPCCredentials(latestToken{keys: k})}
}

// latestToken sends the peer token as it is at each call.
type latestToken struct {
	transport.Bearer
	keys *Keyring
}

func (t latestToken) GetRequestMetadata(ctx context.Context, uri ...string) (map[string]string, error) {
	return t.keys.token.get().GetRequestMetadata(ctx, uri...)
}
