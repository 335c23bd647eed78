package link

import (
	"bytes"
	"context"
	"net"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
)

const (
	// inFlight exceeds the number of reads or writes that gRPC's flow control allows at once.
	inFlight = 1 << 14
	readSize = 64 << 10
)

// slowConn delays bytes as distance does: each is late, and none waits for the
// delay of another. It costs nothing until the first delay. Like gRPC, it has one
// reader and one writer.
type slowConn struct {
	net.Conn
	delay func() time.Duration // each way
	open  context.Context
	close context.CancelFunc

	incoming, outgoing chan parcel
	unread             parcel
}

// parcel is bytes on their way, and the error that follows them.
type parcel struct {
	data []byte
	err  error
	due  time.Time
}

func newSlowConn(raw net.Conn, delay func() time.Duration) *slowConn {
	c := &slowConn{Conn: raw, delay: delay}
	c.open, c.close = context.WithCancel(context.Background())
	return c
}

func (c *slowConn) Read(p []byte) (int, error) {
	if c.incoming == nil {
		n, err := c.Conn.Read(p)
		if c.delay() == 0 {
			return n, err
		}
		c.incoming = make(chan parcel, inFlight)
		go c.readAhead(bytes.Clone(p[:n]), err)
	}
	if len(c.unread.data) == 0 && c.unread.err == nil {
		c.unread = c.receive(c.incoming)
	}
	n := copy(p, c.unread.data)
	if c.unread.data = c.unread.data[n:]; n > 0 {
		return n, nil
	}
	return 0, c.unread.err
}

// readAhead queues the result of a read that was already made, and then keeps reading.
func (c *slowConn) readAhead(data []byte, err error) {
	for buffer := make([]byte, readSize); c.send(c.incoming, data, err) && err == nil; {
		var n int
		n, err = c.Conn.Read(buffer)
		data = buffer[:n]
	}
}

func (c *slowConn) Write(p []byte) (int, error) {
	if c.outgoing == nil {
		if c.delay() == 0 {
			return c.Conn.Write(p)
		}
		c.outgoing = make(chan parcel, inFlight)
		go c.writeBehind()
	}
	if !c.send(c.outgoing, p, nil) {
		return 0, net.ErrClosed
	}
	return len(p), nil
}

func (c *slowConn) writeBehind() {
	for next := c.receive(c.outgoing); next.err == nil; next = c.receive(c.outgoing) {
		if _, err := c.Conn.Write(next.data); err != nil {
			_ = c.Close() // which is how the writer finds out
		}
	}
}

func (c *slowConn) send(line chan<- parcel, data []byte, err error) bool {
	select {
	case line <- parcel{bytes.Clone(data), err, time.Now().Add(c.delay())}:
	case <-c.open.Done():
	}
	return c.open.Err() == nil
}

func (c *slowConn) receive(line <-chan parcel) parcel {
	select {
	case next := <-line:
		if wait := time.Until(next.due); wait <= 0 || wake.Sleep(c.open, wait) == nil {
			return next
		}
	case <-c.open.Done():
	}
	return parcel{err: net.ErrClosed}
}

func (c *slowConn) Close() error {
	c.close()
	return c.Conn.Close()
}
