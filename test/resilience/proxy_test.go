package resilience_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/server/httpapi"
	"github.com/onecab/onecab/internal/server/inbound"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/transport"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	proxyTimeout = 4 * time.Second
	quickPulse   = 50 * time.Millisecond
)

// nginx serves one location, and returns its address.
func nginx(t *testing.T, protocol, location string) string {
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", tc.ReservePorts(t))
	settings := fmt.Sprintf(`daemon off; master_process off; pid pid; events {}
		http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
			proxy_read_timeout %[1]v; grpc_read_timeout %[1]v; server { listen %s %s; location / { %s; } } }`, proxyTimeout, address, protocol, location)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(settings), 0o600))
	binary, err := exec.LookPath("nginx")
	if err != nil {
		binary = "/usr/sbin/nginx" // which Debian keeps off users' paths
	}
	process, err := child.Start(exec.Command(binary, "-p", dir, "-c", "nginx.conf", "-e", "errors"), syscall.SIGKILL)
	require.NoError(t, err)
	t.Cleanup(func() { _ = process.Stop(syscall.SIGKILL, tc.Patience) })
	tc.Await(t, func(collect *assert.CollectT) {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		require.NoError(collect, err)
		_ = conn.Close()
	})
	return address
}

// idler is a stream that idles for longer than the proxy's timeout between two messages.
type idler struct {
	onecabv1.UnimplementedDriverServiceServer
}

func (idler) WatchDriver(_ *onecabv1.WatchDriverRequest, stream grpc.ServerStreamingServer[onecabv1.WatchDriverResponse]) error {
	_ = stream.Send(&onecabv1.WatchDriverResponse{})
	time.Sleep(proxyTimeout + time.Second)
	_ = stream.Send(&onecabv1.WatchDriverResponse{})
	<-stream.Context().Done()
	return nil
}

func TestIdleStreamsPassThroughNginx(t *testing.T) {
	t.Parallel()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: time.Second}))
	onecabv1.RegisterDriverServiceServer(server, idler{})
	go func() { _ = server.Serve(inbound.KeepAlive(l, quickPulse)) }()
	t.Cleanup(server.Stop)

	t.Run("proxy_pass", func(t *testing.T) {
		t.Parallel()
		anyone := func(context.Context) (auth.Identity, error) { return auth.Identity{}, nil }
		handler, err := httpapi.New(t.Context(), dialGRPC(t, l.Addr().String()), httpapi.Guard{Authenticate: anyone, KeepAlive: quickPulse})
		require.NoError(t, err)
		upstream := httptest.NewServer(handler)
		t.Cleanup(upstream.Close)
		proxy := nginx(t, "", "proxy_pass "+upstream.URL)
		req, err := http.NewRequestWithContext(tc.Context(t), http.MethodGet, "http://"+proxy+"/v1/drivers/d:watch", http.NoBody)
		require.NoError(t, err)
		res, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer func() { _ = res.Body.Close() }()
		lines := bufio.NewScanner(res.Body)
		for range 2 {
			require.True(t, lines.Scan())
			var line map[string]any
			require.NoError(t, json.Unmarshal(lines.Bytes(), &line))
			require.Contains(t, line, "result")
		}
	})
	t.Run("grpc_pass, on an aged connection", func(t *testing.T) {
		t.Parallel()
		proxy := dialGRPC(t, nginx(t, "http2", "grpc_pass "+l.Addr().String()))
		stream, err := onecabv1.NewDriverServiceClient(proxy).WatchDriver(tc.Context(t), &onecabv1.WatchDriverRequest{})
		require.NoError(t, err)
		for range 2 {
			_, err = stream.Recv()
			require.NoError(t, err)
		}
	})
}

func TestAHealthyClientLooksForNewNodes(t *testing.T) {
	t.Parallel()
	var looked atomic.Int32
	names := manual.NewBuilderWithScheme("names")
	names.ResolveNowCallback = func(resolver.ResolveNowOptions) { looked.Add(1) }
	dialGRPC(t, "names:///nodes", grpc.WithResolvers(transport.Every(quickPulse, names))).Connect()
	tc.Await(t, func(t *assert.CollectT) { require.Greater(t, looked.Load(), int32(1)) })
}
