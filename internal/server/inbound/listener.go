// Package inbound limits the memory and time that connections and calls may take
// before their requests have arrived. The limits are tightest for anonymous
// connections: those that have not yet sent a valid token.
package inbound

import (
	"container/list"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/share"
)

// The limits of a request, over HTTP and gRPC alike.
const (
	MaxRequestBytes = 1 << 20
	MaxHeaderBytes  = 32 << 10
	// SmallRequest is the size up to which requests are bounded by their number alone.
	// Every valid request but a batch of heartbeats is smaller.
	SmallRequest = 8 << 10
	// Timeout is how long a request may take to arrive, and an answer to be read.
	Timeout = 15 * time.Second
)

const (
	// maxAnonymous bounds a port's anonymous connections.
	maxAnonymous = 1024
	// grace is how long such a connection is safe from newer ones.
	grace = time.Second
	// Past freeRefusals, each bad token on such a connection costs it a pause, as a
	// signature takes longer to check than a booking does to make.
	freeRefusals = 16
	refusalPause = 100 * time.Millisecond
)

// Listen bounds a port's anonymous connections: a new one replaces the oldest.
func Listen(l net.Listener) net.Listener { return &listener{Listener: l, limit: maxAnonymous} }

type listener struct {
	net.Listener
	limit int

	mu        sync.Mutex
	anonymous list.List // of *Conn, the oldest first
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// If all are still within their grace, wait. Later ones queue in the kernel meanwhile.
	for oldest := l.oldestIfFull(); oldest != nil; oldest = l.oldestIfFull() {
		if time.Since(oldest.opened) < grace {
			time.Sleep(time.Millisecond)
		} else {
			_ = oldest.Close()
		}
	}
	c := &Conn{Conn: accepted, listener: l, opened: time.Now(), id: share.Key(rand.Uint64())}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.place = l.anonymous.PushBack(c)
	return c, nil
}

func (l *listener) oldestIfFull() *Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.anonymous.Len() < l.limit {
		return nil
	}
	return l.anonymous.Front().Value.(*Conn)
}

func (l *listener) forget(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.anonymous.Remove(c.place)
}

// Conn is a connection that Listen accepted. Its methods do nothing on nil.
type Conn struct {
	net.Conn
	listener *listener
	place    *list.Element
	opened   time.Time
	id       share.Key
	known    atomic.Bool
	refusals atomic.Int32
	backlog  backlog
}

// localAddr leads back to its connection through TLS, net/http and gRPC, which
// all pass addresses on.
type localAddr struct {
	net.Addr
	conn *Conn
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

// ConnAt returns the connection with a local address, or nil if Listen did not accept it.
func ConnAt(local any) *Conn {
	addr, _ := local.(localAddr)
	return addr.conn
}

// NoteToken takes the result of checking a call's token. A valid one ends the
// connection's anonymity, and too many invalid ones slow it down.
func (c *Conn) NoteToken(err error) {
	switch {
	case c == nil || c.known.Load():
	case err == nil:
		c.known.Store(true)
		c.listener.forget(c)
	case c.refusals.Add(1) > freeRefusals:
		time.Sleep(refusalPause)
	}
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if full := c.backlog.add(n, c.Conn); full != nil {
		return 0, full
	}
	return n, err
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.listener.forget(c)
	c.backlog.end()
	return c.Conn.Close()
}

// CloseWrite lets net/http send a refusal whole before it closes on an unread body.
func (c *Conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
