// Package peer keeps a node connected to the other regions, and knows which of
// them are reachable. A real partition refuses nothing, so only silence tells.
package peer

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/internal/wire/transport"
)

const (
	// Silence is how long a peer may go unheard before it counts as unreachable.
	Silence = 2 * time.Second
	// Pulse is the time between heartbeats.
	Pulse = 400 * time.Millisecond

	redialPause = 100 * time.Millisecond
	// window fills a long link at once. Left to itself gRPC starts at 64 KiB and grows
	// by round trips, so a peer 150 ms away caught up at a quarter of the speed.
	window     = 8 << 20
	maxMessage = 32 << 20
)

// Peer is another region, as this node sees it.
type Peer struct {
	topology.Region
	mesh  *Mesh
	tried chan struct{} // closed once the first ping has ended, one way or the other

	mu        sync.Mutex
	conn      *grpc.ClientConn // nil while unreachable
	status    Status
	unapplied []sighting
	callers   map[string]caller
}

// Conn returns the connection to the peer, or nil if it is unreachable. Calls on
// it break off as soon as the peer falls silent.
func (p *Peer) Conn() *grpc.ClientConn {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conn
}

// Client is Conn for the peer protocol.
func (p *Peer) Client() (client peerv1.PeerServiceClient, reachable bool) {
	conn := p.Conn()
	return peerv1.NewPeerServiceClient(conn), conn != nil
}

// run connects afresh after each silence: an old connection would sit out TCP's
// back-off long after the link had returned.
func (p *Peer) run(ctx context.Context) {
	markTried := sync.OnceFunc(func() { close(p.tried) })
	defer markTried()
	for first := true; ctx.Err() == nil; first = false {
		wasReachable, err := p.session(ctx, markTried)
		if (wasReachable || first) && ctx.Err() == nil {
			slog.Warn("peer is unreachable", "peer", p.Name, "error", err)
		}
		_ = wake.Sleep(ctx, redialPause)
	}
}

// session pings over one connection until the peer has been silent for too long.
func (p *Peer) session(ctx context.Context, markTried func()) (wasReachable bool, _ error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	conn, err := grpc.NewClient(p.Peer, append(p.mesh.keys.DialPeer(p.Name),
		grpc.WithContextDialer(func(dialing context.Context, address string) (net.Conn, error) {
			return p.mesh.cuts.Dial(dialing, ctx, p.Name, address)
		}),
		grpc.WithResolvers(transport.DNS()),
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: redialPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: Pulse},
			MinConnectTimeout: Silence,
		}),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(2*window),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
	)...)
	if err != nil {
		return false, err
	}
	defer func() {
		wasReachable = p.setConn(nil)
		end() // first, or Close would wait to say goodbye over a dead link
		_ = conn.Close()
	}()
	for heard := time.Now(); ; {
		pause := Pulse
		if err = p.ping(ctx, conn, heard.Add(Silence)); err == nil {
			heard = time.Now()
			if p.setConn(conn) {
				slog.Info("peer is reachable", "peer", p.Name)
			}
		} else {
			pause = redialPause
		}
		markTried()
		if wake.Sleep(ctx, min(pause, time.Until(heard.Add(Silence)))) != nil || err != nil && time.Since(heard) >= Silence {
			return false, err
		}
	}
}

func (p *Peer) setConn(conn *grpc.ClientConn) (changed bool) {
	p.mu.Lock()
	changed, p.conn = p.conn != conn, conn
	p.mu.Unlock()
	if changed {
		p.mesh.hub.NotifyHere(wake.Routes)
	}
	return changed
}

// ping exchanges tenures, and notes the peer's head.
func (p *Peer) ping(ctx context.Context, conn *grpc.ClientConn, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	request := &peerv1.PingRequest{Tenures: ledger.TenuresToWire(p.mesh.Tenures().Sorted()), Node: p.mesh.report()}
	sent := p.mesh.store.Now()
	report, err := peerv1.NewPeerServiceClient(conn).Ping(ctx, request)
	if err != nil {
		return err
	}
	answered := p.mesh.store.Now()
	// The peer was heard even if our own database is slow; the next ping does these again.
	_ = p.mesh.Learn(ctx, ledger.TenuresFromWire(report.GetTenures())...)
	state, _ := p.mesh.store.StateForPing(ctx)
	p.noteAnswer(report, sent, answered, state.Cursors[p.Name])
	return nil
}

// Announce tells the peer our tenures now, and hears its own.
func (p *Peer) Announce(ctx context.Context) error {
	conn := p.Conn()
	if conn == nil {
		return ErrUnreachable
	}
	return p.ping(ctx, conn, time.Now().Add(Silence))
}
