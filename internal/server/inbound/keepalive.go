package inbound

import (
	"net"
	"sync"
	"time"
)

// pingFrame is an HTTP/2 PING (RFC 9113, section 6.7).
const pingFrame = "\x00\x00\x08\x06\x00\x00\x00\x00\x00" + "onecab\x00\x00"

// KeepAlive pings each of a gRPC port's connections on which nothing was written
// between two ticks. gRPC stops its own pings once it has asked a client to move on
// from an aged connection, and a proxy would then cut the idle streams that remain.
func KeepAlive(l net.Listener, tick time.Duration) net.Listener { return keepAliveListener{l, tick} }

type keepAliveListener struct {
	net.Listener
	tick time.Duration
}

func (l keepAliveListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &keepAliveConn{Conn: conn, tick: l.tick}, nil
}

type keepAliveConn struct {
	net.Conn
	tick time.Duration

	mu    sync.Mutex
	timer *time.Timer
	quiet bool // since the last tick; gRPC never pauses in the middle of a frame
}

func (c *keepAliveConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.quiet = false; c.timer == nil {
		c.timer = time.AfterFunc(c.tick, c.pingIfQuiet)
	}
	return c.Conn.Write(p)
}

// pingIfQuiet runs until a ping fails, as it does once the connection is closed.
func (c *keepAliveConn) pingIfQuiet() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.quiet {
		if _, err := c.Conn.Write([]byte(pingFrame)); err != nil {
			return
		}
	}
	c.quiet = !c.quiet
	c.timer.Reset(c.tick)
}
