// Package peer keeps a node connected to the other regions, and knows which of them are
// reachable. A real partition drops packets without an error, so only silence reveals it.
package peer

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

const (
	// Silence is how long a peer may go unheard before it counts as unreachable.
	Silence = 2 * time.Second
	// Pulse is the time between pings.
	Pulse = 400 * time.Millisecond

	redialPause = 100 * time.Millisecond
)

// Peer is another region, as this node sees it.
type Peer struct {
	topology.Region
	mesh   *Mesh
	pinged sched.Signal // after each ping, answered or not
	conn   atomic.Pointer[Connection]

	mu        sync.Mutex
	status    Status
	unapplied []reportedHead
	callers   map[string]caller
}

// Reachable reports whether the peer has answered a ping within Silence. A region that
// is no peer, and so nil, is unreachable.
func (p *Peer) Reachable() bool { return p != nil && p.conn.Load() != nil }

// Conn returns the connection for forwarded calls, or nil if the peer is unreachable.
// Calls on it break off as soon as the peer falls silent.
func (p *Peer) Conn() grpc.ClientConnInterface {
	if p != nil {
		if conn := p.conn.Load(); conn != nil {
			return conn.Calls
		}
	}
	return nil
}

// Client is Conn for the peer protocol. It fails with ErrUnreachable.
func (p *Peer) Client() (peerv1.PeerServiceClient, error) {
	if conn := p.conn.Load(); conn != nil {
		return conn.Protocol, nil
	}
	return nil, ErrUnreachable
}

// run connects afresh after each silence: an old connection would sit out TCP's
// back-off long after the link had returned.
func (p *Peer) run(ctx context.Context) {
	for first := true; ctx.Err() == nil; first = false {
		conn, err := p.mesh.dial(p.Region)
		if err == nil {
			err = p.pingUntilSilent(ctx, conn)
		}
		if wasReachable := p.setConn(nil); (wasReachable || first) && ctx.Err() == nil {
			slog.Warn("peer is unreachable", "peer", p.Name, "error", err)
		}
		if conn != nil {
			conn.Close()
		}
		p.pinged.Notify()
		_ = sched.Sleep(ctx, p.mesh.scheduler, redialPause)
	}
}

func (p *Peer) pingUntilSilent(ctx context.Context, conn *Connection) error {
	s := p.mesh.scheduler
	heard := s.Now()
	timeLeft := func() time.Duration { return Silence - sched.Since(s, heard) }
	for {
		pause, err := redialPause, p.ping(ctx, conn.Protocol, timeLeft())
		if err == nil {
			if heard, pause = s.Now(), Pulse; p.setConn(conn) {
				slog.Info("peer is reachable", "peer", p.Name)
			}
		}
		p.pinged.Notify()
		if sched.Sleep(ctx, s, min(pause, timeLeft())) != nil || err != nil && timeLeft() <= 0 {
			return err
		}
	}
}

func (p *Peer) setConn(conn *Connection) (changed bool) {
	if changed = p.conn.Swap(conn) != conn; changed {
		p.mesh.hub.NotifyHere(wake.Routes)
	}
	return changed
}

// ping exchanges tenures, and notes the peer's head.
func (p *Peer) ping(ctx context.Context, client peerv1.PeerServiceClient, timeout time.Duration) error {
	ctx, cancel := p.mesh.scheduler.WithTimeout(ctx, timeout)
	defer cancel()
	request := &peerv1.PingRequest{Tenures: ledger.TenuresToWire(p.mesh.Tenures().Sorted()), Node: p.mesh.report()}
	sent := p.mesh.db.Ledger.Now()
	report, err := client.Ping(ctx, request)
	if err != nil {
		return err
	}
	answered := p.mesh.db.Ledger.Now()
	// The peer was heard even if our own database is slow; the next ping does these again.
	_ = p.mesh.Learn(ctx, ledger.TenuresFromWire(report.GetTenures())...)
	state, _ := p.mesh.db.Logs.StateForPing(ctx)
	p.noteAnswer(report, sent, answered, state.Cursors[p.Name])
	return nil
}

// Announce tells the peer our tenures now, and hears its own.
func (p *Peer) Announce(ctx context.Context) error {
	client, err := p.Client()
	if err != nil {
		return err
	}
	return p.ping(ctx, client, Silence)
}
