package intake

import (
	"net"
	"sync"
	"time"
)

// pingFrame is an HTTP/2 PING (RFC 9113, section 6.7).
const pingFrame = "\x00\x00\x08\x06\x00\x00\x00\x00\x00" + "onecab\x00\x00"

// Pulse pings each of a gRPC port's connections on which nothing was written
// between two ticks. gRPC stops its own pings once it has asked a client to move on
// from an aged connection, and a proxy would then cut the idle streams that remain.
func Pulse(l net.Listener, tick time.Duration) net.Listener { return pulsing{l, tick} }

type pulsing struct {
	net.Listener
	tick time.Duration
}

func (l pulsing) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &pulsed{Conn: conn, tick: l.tick}, nil
}

type pulsed struct {
	net.Conn
	tick time.Duration

	mu    sync.Mutex
	timer *time.Timer
	quiet bool // since the last tick; gRPC never rests in the middle of a frame
}

func (c *pulsed) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.quiet = false; c.timer == nil {
		c.timer = time.AfterFunc(c.tick, c.pulse)
	}
	return c.Conn.Write(p)
}

// pulse runs until a ping fails, as it does once the connection is closed.
func (c *pulsed) pulse() {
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
