package resilience_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

// serveTLS returns the settings of a server that also speaks TLS, with a certificate
// that signs itself. That is left in dir, for clients to trust.
func serveTLS(t *testing.T, dir string, port int, names x509.Certificate) string {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	names.Subject, names.NotAfter = pkix.Name{CommonName: fmt.Sprint(port)}, time.Now().Add(time.Hour)
	certificate, err := x509.CreateCertificate(rand.Reader, &names, &names, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	file := filepath.Join(dir, fmt.Sprint(port, ".pem"))
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, both, 0o600))
	return fmt.Sprintf("tls-port %d\ntls-cert-file %q\ntls-key-file %[2]q\ntls-auth-clients no\nrequirepass secret\n", port, file)
}

func TestASentinelAndItsServerHaveCertificatesOfTheirOwn(t *testing.T) {
	t.Parallel()
	base, dir := freePorts(t), t.TempDir()
	startServer(t, base, serveTLS(t, dir, base+1, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})+`save ""`)
	startServer(t, base+2, serveTLS(t, dir, base+3, x509.Certificate{DNSNames: []string{"localhost"}})+
		fmt.Sprintf("sentinel monitor cabs 127.0.0.1 %d 2", base+1), "--sentinel")
	url := fmt.Sprintf("rediss+sentinel://:secret@localhost:%d?master_name=cabs", base+3)
	require.ErrorContains(t, check(t, url), "certificate of Redis is not trusted")

	in := tc.Start(t, tc.Options{Regions: 1, Env: tc.Patient("ONECAB_REDIS_URL="+url, "SSL_CERT_DIR="+dir)}).In(tc.India)
	in.Driver("bom", "driver", 0).Take(in.Book("bom", "rider", "key").GetId())
}
