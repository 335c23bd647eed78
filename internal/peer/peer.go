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

	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/peerv1"
	"github.com/onecab/onecab/internal/topology"
	"github.com/onecab/onecab/internal/wake"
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
	// maxSightings bounds the heads that wait to be applied; lag beyond it is exact
	// at its start, which is what matters.
	maxSightings = 4096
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
}

// sighting is a head that the peer reported.
type sighting struct {
	head ledger.Cursor
	time time.Time
}

// Status is what is known of a peer.
type Status struct {
	Reachable bool
	LastHeard time.Time
	// CaughtUp is the latest time up to which all its writes are known to be here.
	CaughtUp time.Time
	// Lag is the age of its oldest write that may not be here.
	Lag    time.Duration
	Report *peerv1.PingResponse // its latest; nil if it was never heard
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

// Status returns what is known of the peer now.
func (p *Peer) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.status
	switch s.Reachable = p.conn != nil; {
	case len(p.unapplied) > 0:
		s.Lag = time.Since(p.unapplied[0].time)
	case !s.Reachable && s.CaughtUp.IsZero():
		s.Lag = time.Since(p.mesh.started)
	case !s.Reachable:
		s.Lag = time.Since(s.CaughtUp)
	}
	return s
}

// run connects afresh after each silence: an old connection would sit out TCP's
// back-off long after the link had returned.
func (p *Peer) run(ctx context.Context) {
	markTried := sync.OnceFunc(func() { close(p.tried) })
	defer markTried()
	for first := true; ctx.Err() == nil; first = false {
		err := p.session(ctx, markTried)
		if lost := p.setConn(nil); (lost || first) && ctx.Err() == nil {
			slog.Warn("peer is unreachable", "peer", p.Name, "error", err)
		}
		_ = wake.Sleep(ctx, redialPause)
	}
}

// session pings over one connection until the peer has been silent for too long.
func (p *Peer) session(ctx context.Context, markTried func()) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	conn, err := grpc.NewClient(p.Peer, append(p.mesh.keys.DialPeer(p.Name),
		grpc.WithContextDialer(func(dialing context.Context, address string) (net.Conn, error) {
			return p.mesh.cuts.Dial(dialing, ctx, p.Name, address)
		}),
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
		return err
	}
	defer func() {
		p.setConn(nil)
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
			return err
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
	sent := time.Now()
	report, err := peerv1.NewPeerServiceClient(conn).Ping(ctx, &peerv1.PingRequest{Tenures: ledger.TenuresToWire(p.mesh.store.Tenures().Sorted())})
	if err != nil {
		return err
	}
	// The peer was heard even if our own database is slow; the next ping does these again.
	_ = p.mesh.Learn(ctx, ledger.TenuresFromWire(report.GetTenures())...)
	applied, _ := p.mesh.store.Cursor(ctx, p.Name)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.LastHeard, p.status.Report = time.Now(), report
	if len(p.unapplied) < maxSightings {
		p.unapplied = append(p.unapplied, sighting{ledger.CursorsFromWire(report.GetCursors())[p.Name], sent})
	}
	for len(p.unapplied) > 0 && p.unapplied[0].head.Compare(applied) <= 0 {
		p.status.CaughtUp, p.unapplied = p.unapplied[0].time, p.unapplied[1:]
	}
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
