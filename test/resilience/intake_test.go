package resilience_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/onecab/onecab/internal/server/inbound"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/transport"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func dial(t *testing.T, address string) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	context.AfterFunc(tc.Context(t), func() { _ = conn.Close() })
	return conn
}

func dialGRPC(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// backend returns a client with a token of its own, of the same subject as any other.
func backend(t *testing.T, c *tc.Cluster, region string) *client.Client {
	api, err := client.New([]string{c.Node(region).Listen.GRPC}, c.Token(auth.Backend), client.WithoutRetries())
	require.NoError(t, err)
	t.Cleanup(func() { _ = api.Close() })
	return api
}

// stall sends part of a body of a megabyte, and then the answer's status, or 0, to statuses.
func stall(t *testing.T, address, token string, sent int, statuses chan<- int) {
	conn := dial(t, address)
	go func() {
		_, _ = fmt.Fprintf(conn, "POST /v1/bookings HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\nContent-Length: 1000000\r\n\r\n%*s", token, sent, "")
	}()
	go func() {
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			statuses <- 0
			return
		}
		statuses <- res.StatusCode
		_ = res.Body.Close()
	}()
}

func TestWhatCallersMayHold(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: []string{
		"GOMEMLIMIT=200MiB", "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1", "OTEL_TRACES_SAMPLER=always_off",
		"OTEL_RESOURCE_ATTRIBUTES=team=a,", "OTEL_BSP_MAX_QUEUE_SIZE=-1", "OTEL_EXPORTER_OTLP_HEADERS=%", "OTEL_EXPORTER_OTLP_TIMEOUT=soon",
	}})
	at := c.Node(tc.India).Listen
	var subtests sync.WaitGroup // most of them only wait
	defer subtests.Wait()
	run := func(name string, test func(*testing.T)) { subtests.Go(func() { t.Run(name, test) }) }

	run("malformed tracing settings are logged", func(t *testing.T) {
		require.Contains(t, c.Node(tc.India).Log(), "OTEL_BSP_MAX_QUEUE_SIZE must be")
	})
	run("a token is checked before an HTTP body", func(t *testing.T) {
		statuses := make(chan int, 1)
		stall(t, at.HTTP, "bad", 10, statuses)
		require.Equal(t, http.StatusUnauthorized, <-statuses)
	})
	run("a token is checked before a gRPC request, which has a deadline", func(t *testing.T) {
		for token, want := range map[string]codes.Code{"bad": codes.Unauthenticated, c.Tokens.Backend: codes.Canceled} {
			call, err := dialGRPC(t, at.GRPC, grpc.WithPerRPCCredentials(transport.Bearer(token))).
				NewStream(tc.Context(t), &grpc.StreamDesc{ClientStreams: true}, onecabv1.BookingService_BookRide_FullMethodName)
			require.NoError(t, err)
			require.Equal(t, want, status.Code(call.RecvMsg(&onecabv1.BookRideResponse{})))
		}
	})
	run("bodies have a bound, a share and a deadline", func(t *testing.T) {
		const bodies, fit = 10, 6
		statuses, token := make(chan int, bodies), c.Token(auth.Backend)
		for range bodies {
			stall(t, at.HTTP, token, 2*inbound.SmallRequest, statuses)
		}
		for range bodies - fit {
			require.Equal(t, http.StatusTooManyRequests, <-statuses)
		}
		reply := c.HTTP(tc.India, "POST /v1/bookings", "{}"+strings.Repeat(" ", 900_000))
		require.EqualValues(t, apierror.InvalidRequest, reply.Reason())
		require.Equal(t, http.StatusTooManyRequests, <-statuses)
		for range fit - 1 {
			require.Equal(t, http.StatusServiceUnavailable, <-statuses)
		}
	})
	run("silent connections make way", func(t *testing.T) {
		oldest := dial(t, at.Metrics)
		_, err := io.WriteString(oldest, "GET /livez HTTP/1.1\r\nHost: h\r\n\r\n") // and then it may idle for minutes
		require.NoError(t, err)
		for range 1024 {
			dial(t, at.Metrics)
		}
		_, err = io.ReadAll(oldest)
		require.NotErrorIs(t, err, net.ErrClosed)
	})
	run("huge headers are refused", func(t *testing.T) {
		_, err := grpc_health_v1.NewHealthClient(dialGRPC(t, at.GRPC, grpc.WithPerRPCCredentials(transport.Bearer(strings.Repeat("x", 100_000))))).
			Check(tc.Context(t), &grpc_health_v1.HealthCheckRequest{})
		require.Error(t, err)
	})
	run("an endless list is refused by name", func(t *testing.T) {
		var endless onecabv1.BatchHeartbeatRequest
		endless.ProtoReflect().SetUnknown(bytes.Repeat(protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), nil), 500_000))
		_, err := c.At(tc.India).BatchHeartbeat(tc.Context(t), &endless)
		require.ErrorIs(t, err, client.InvalidRequest)
		require.ErrorContains(t, err, "heartbeats")
		reply := c.HTTP(tc.India, "POST /v1/drivers:batchHeartbeat", `{"heartbeats":[`+strings.Repeat("{},", 5000)+"{}]}")
		require.Equal(t, "heartbeats", reply.Get("details", 0, "metadata", "fields"))
		require.Contains(t, reply.Get("message"), "too many items")
	})
}

func TestAFloodIsShedFirst(t *testing.T) {
	t.Parallel()
	// So little memory leaves room for few streams and parked calls.
	c := tc.Start(t, tc.Options{Regions: 2, Env: []string{"GOMEMLIMIT=64MiB"}})
	flood, other := backend(t, c, tc.Europe), backend(t, c, tc.Europe)
	// fill makes calls at once, and returns when one was refused.
	fill := func(t *testing.T, calls int, call func(ctx context.Context, i int) error) {
		ctx, refused := tc.Context(t), make(chan struct{}, calls)
		for i := range calls {
			go func() {
				if errors.Is(call(ctx, i), client.Overloaded) {
					refused <- struct{}{}
				}
			}()
		}
		select {
		case <-refused:
		case <-ctx.Done():
			t.Fatal("nothing was refused")
		}
	}

	t.Run("streams", func(t *testing.T) {
		watch := func(ctx context.Context, api *client.Client, driver int) error {
			stream, err := api.WatchDriver(ctx, &onecabv1.WatchDriverRequest{DriverId: fmt.Sprint(driver), CityId: "lon"})
			if err == nil {
				_, err = stream.Recv()
			}
			return err
		}
		fill(t, 900, func(ctx context.Context, i int) error { return watch(ctx, flood, i) })
		require.NoError(t, watch(tc.Context(t), other, 0))
	})
	t.Run("parked calls", func(t *testing.T) {
		c.Isolate(tc.India)
		fill(t, 400, func(ctx context.Context, i int) error {
			req := tc.Request("bom", fmt.Sprint("parked ", i), "key")
			req.OnPartition = onecabv1.OnPartition_ON_PARTITION_PARK
			_, err := flood.BookRide(ctx, req)
			return err
		})
		_, err := other.BookRide(tc.Context(t), tc.Request("bom", "other", "key"))
		assert.ErrorIs(t, err, client.OwnerUnreachable)
	})
}
