package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/test/bufconn"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/server/console"
	"github.com/onecab/onecab/internal/server/httpapi"
	"github.com/onecab/onecab/internal/server/inbound"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/internal/wire/transport"
)

const (
	// drainTime is how long calls in flight may take to finish at a shutdown.
	drainTime = 5 * time.Second
	// peerDrainTime is shorter, as a peer beyond a partition never says goodbye.
	peerDrainTime = time.Second
	// peerReadTimeout is generous: a peer commits between messages, and may wait for a lock.
	peerReadTimeout = 30 * time.Second
	// connectionAge is when a client is asked to connect afresh, and so to look for new
	// nodes. Its calls and streams stay on the old connection for as long as they last.
	connectionAge = 5 * time.Minute
	// maxCallsPerConnection is above what all queues hold: at it, a client would wait in silence.
	maxCallsPerConnection = 100_000
	// keepAliveEvery keeps idle streams within the 30 s or 60 s that proxies allow by default.
	keepAliveEvery = 10 * time.Second
)

type sockets struct{ grpc, http, metrics, peer net.Listener }

func listen(ctx context.Context, at config.Listen) (s sockets, err error) {
	bind := func(name, address string) net.Listener {
		l, failed := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if failed != nil {
			err = errors.Join(err, fmt.Errorf("listen.%s: %w", name, failed))
		}
		return l
	}
	s = sockets{bind("grpc", at.GRPC), bind("http", at.HTTP), bind("metrics", at.Metrics), bind("peer", at.Peer)}
	if err != nil {
		s.close()
	}
	return s, err
}

func (s sockets) close() {
	for _, l := range []net.Listener{s.grpc, s.http, s.metrics, s.peer} {
		if l != nil {
			_ = l.Close()
		}
	}
}

// serve answers peers at once, and callers after warmUp. When ctx ends it says that
// it is not ready, serves on for the drain delay, and then finishes its calls.
func (n *node) serve(ctx context.Context, s sockets, warmUp, ready func()) error {
	group, stopping := errgroup.WithContext(context.WithoutCancel(ctx))
	stopping, stop := context.WithCancel(stopping)
	defer stop()
	budgets := newBudgets()
	public := n.newGRPCServer(stopping, budgets, n.authorizeCaller,
		append(exposed(n.keys.Authenticate, budgets.arriving), grpc.ForceServerCodecV2(inbound.Codec()))...)
	peers := n.newGRPCServer(stopping, budgets, n.authorizePeer, append(exposed(n.keys.Authenticate, nil), n.keys.AcceptPeers(),
		grpc.ChainStreamInterceptor(transport.DropStalledReaders(peerReadTimeout)))...)
	forHTTP := n.newGRPCServer(stopping, budgets, n.authorizeCaller)
	n.services.RegisterForPeers(peers)
	peerv1.RegisterPeerServiceServer(peers, n.loops.PeerService())
	healthy := health.NewServer()
	for _, server := range []*grpc.Server{public, forHTTP} {
		n.services.Register(server)
		for service := range server.GetServiceInfo() {
			healthy.SetServingStatus(service, grpc_health_v1.HealthCheckResponse_SERVING)
		}
		grpc_health_v1.RegisterHealthServer(server, healthy)
	}
	reflection.Register(public)

	inProcess := bufconn.Listen(1 << 20)
	conn, err := grpc.NewClient("passthrough:///in-process",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return inProcess.DialContext(ctx) }),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(32<<20)))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	direct := newDirectConn(conn, budgets.interceptUnary(n.authorizeCaller))
	if !telemetry.Tracing() { // a call's span begins in the gRPC server
		n.services.Register(direct)
	}
	handler, err := httpapi.New(stopping, direct, httpapi.Guard{Authenticate: n.keys.Authenticate, Transit: budgets.transit, KeepAlive: keepAliveEvery})
	if err != nil {
		return err
	}
	var warm atomic.Bool
	probes := probes(n.metrics.Handler, func() bool { return warm.Load() && ctx.Err() == nil })
	defer context.AfterFunc(ctx, func() {
		healthy.Shutdown()
		_ = wake.Sleep(stopping, n.config.DrainDelay)
		stop()
	})()

	// HTTP calls in flight go through the gRPC server, so that stops second, and the
	// node is alive until both have.
	afterHTTP, httpDone := context.WithCancel(context.WithoutCancel(ctx))
	afterGRPC, grpcDone := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return serveHTTP(afterGRPC, probes, inbound.Listen(s.metrics)) })
	group.Go(func() error { return serveGRPC(stopping, peers, peerDrainTime, n.cuts.Listen(inbound.Listen(s.peer))) })
	warmUp()
	group.Go(func() error {
		defer httpDone()
		return serveHTTP(stopping, console.Mount(handler), n.keys.AcceptCallers(inbound.Listen(s.http)))
	})
	group.Go(func() error {
		defer grpcDone()
		return serveGRPC(afterHTTP, public, drainTime, inbound.KeepAlive(n.keys.AcceptCallers(inbound.Listen(s.grpc)), keepAliveEvery))
	})
	group.Go(func() error { return serveGRPC(afterHTTP, forHTTP, drainTime, inProcess) })
	if warm.Store(true); ctx.Err() == nil {
		ready()
	}
	return group.Wait()
}

func (n *node) newGRPCServer(stopping context.Context, b budgets, authorize authorizer, options ...grpc.ServerOption) *grpc.Server {
	options = append(options, grpc.UnaryInterceptor(b.interceptUnary(authorize)), grpc.StreamInterceptor(n.interceptStream(stopping, b, authorize)))
	if telemetry.Tracing() {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(otelgrpc.WithFilter(filters.ServicePrefix("onecab.v1.")))))
	}
	return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(inbound.MaxRequestBytes), grpc.WaitForHandlers(true))...)
}

// exposed returns the options of a gRPC server that listens on the network.
func exposed(authenticate inbound.Authenticate, arriving *share.Budget) []grpc.ServerOption {
	return append(transport.ServerOptions(),
		grpc.InTapHandle(inbound.CheckHeaders(authenticate, arriving)),
		grpc.ConnectionTimeout(inbound.Timeout),
		grpc.MaxHeaderListSize(inbound.MaxHeaderBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		// A partition closes nothing: without pings its connections would stay for hours.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 15 * time.Second, Timeout: 10 * time.Second, MaxConnectionAge: connectionAge}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
}

func serveGRPC(ctx context.Context, server *grpc.Server, drain time.Duration, l net.Listener) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return ignore(server.Serve(l), grpc.ErrServerStopped) })
	<-ctx.Done()
	defer time.AfterFunc(drain, server.Stop).Stop()
	server.GracefulStop()
	return group.Wait()
}

func serveHTTP(ctx context.Context, handler http.Handler, l net.Listener) error {
	server := &http.Server{
		Handler: handler, ReadTimeout: inbound.Timeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: inbound.MaxHeaderBytes,
		HTTP2: &http.HTTP2Config{MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 128 << 10, WriteByteTimeout: inbound.Timeout},
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return ignore(server.Serve(l), http.ErrServerClosed) })
	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	return group.Wait()
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}
