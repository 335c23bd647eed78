package setup

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	// Life is how long the certificates and tokens of a deployment are good.
	Life          = 365 * 24 * time.Hour
	authorityLife = 10 * Life
	clockSkew     = time.Hour
)

// pair is a certificate and its key, in PEM.
type pair struct{ certificate, key []byte }

func newAuthority() (pair, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "onecab authority"},
		NotAfter: time.Now().Add(authorityLife),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, MaxPathLenZero: true,
	}
	return certify(template, template, nil)
}

// issue makes the certificate with which a region serves and dials. Peers know it
// by its name, and callers by its hosts.
func (authority pair) issue(region string, hosts ...string) (pair, error) {
	signer, err := tls.X509KeyPair(authority.certificate, authority.key)
	if err != nil {
		return pair{}, fmt.Errorf("%s must be the key of the first certificate in %s: %w", authorityKey, authorityFile, err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: region},
		NotAfter:    time.Now().Add(Life),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	hosts = append(hosts, region, "localhost", "127.0.0.1") // the last two for tunnels and forwarded ports
	for _, name := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return certify(template, signer.Leaf, signer.PrivateKey)
}

// certify makes a key and its certificate, which signs itself if there is no signer.
func certify(template, parent *x509.Certificate, signer crypto.PrivateKey) (pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // browsers take no Ed25519
	if err != nil {
		return pair{}, err
	}
	if signer == nil {
		signer = key
	}
	template.NotBefore, template.BasicConstraintsValid = time.Now().Add(-clockSkew), true
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return pair{
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}, errors.Join(certificateErr, keyErr)
}
