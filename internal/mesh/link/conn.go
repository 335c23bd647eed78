package link

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/peer"
)

// conn holds its bytes back while the link to its peer is cut.
type conn struct {
	net.Conn
	cuts      *Cuts
	side      side
	peer      atomic.Value // a string; unset until an accepted connection names its region
	closed    chan struct{}
	closeOnce sync.Once
}

func (c *Cuts) wrap(raw net.Conn, peer string, s side) *conn {
	wrapped := &conn{Conn: raw, cuts: c, side: s, closed: make(chan struct{})}
	wrapped.peer.Store(peer)
	return wrapped
}

func (c *conn) pass() bool {
	peer, _ := c.peer.Load().(string)
	return c.cuts.await(peer, c.side, c.closed)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.pass() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	if !c.pass() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// RemoteAddr carries the connection to Identify: gRPC gives a handler no other
// way to reach it.
func (c *conn) RemoteAddr() net.Addr { return remoteAddr{c.Conn.RemoteAddr(), c} }

type remoteAddr struct {
	net.Addr
	conn *conn
}

// Dial connects to a peer once the link to it is whole. The connection is reset
// when session ends, so that bytes stuck in a partition are never delivered late.
func (c *Cuts) Dial(ctx, session context.Context, peer, address string) (net.Conn, error) {
	if !c.await(peer, outbound, ctx.Done()) {
		return nil, ctx.Err()
	}
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if tcp, ok := raw.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // the call's deadline is the second guard
	}
	wrapped := c.wrap(newSlowConn(raw, func() time.Duration {
		cut, _ := c.To(peer)
		return cut.Delay / 2
	}), peer, outbound)
	go func() {
		select {
		case <-session.Done():
			_ = wrapped.Close()
		case <-wrapped.closed:
		}
	}()
	return wrapped, nil
}

// Listen makes the connections that peers open subject to cuts, once identified.
// A cut then holds both ways even if only this region was told of it.
func (c *Cuts) Listen(l net.Listener) net.Listener { return listener{l, c} }

type listener struct {
	net.Listener
	cuts *Cuts
}

func (l listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.cuts.wrap(raw, "", inbound), nil
}

// Identify says which region an incoming call came from, and holds the call while
// the link to it is cut.
func (c *Cuts) Identify(ctx context.Context, region string) error {
	if p, ok := peer.FromContext(ctx); ok {
		if addr, ok := p.Addr.(remoteAddr); ok {
			addr.conn.peer.Store(region)
		}
	}
	if !c.await(region, inbound, ctx.Done()) {
		return ctx.Err()
	}
	return nil
}
