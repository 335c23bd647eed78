package dbfault

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// Proxy stands between a database and its clients, on loopback.
type Proxy struct {
	url              string
	network, address string // of the server
	listener         net.Listener
	life             context.Context
	end              context.CancelFunc
	running          sync.WaitGroup

	mu     sync.Mutex
	flow   context.Context // given to new connections, which freeze when it ends
	freeze context.CancelFunc
}

// NewProxy starts a proxy for the database at a postgres:// URL.
func NewProxy(databaseURL string) (*Proxy, error) {
	server, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	through, err := url.Parse(databaseURL)
	if err != nil || through.Scheme == "" {
		return nil, errors.New("a proxy needs a postgres:// URL")
	}
	p := &Proxy{}
	if p.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	query := through.Query()
	query.Del("host") // which is how a URL names a Unix socket
	query.Del("port")
	through.Host, through.RawQuery = p.listener.Addr().String(), query.Encode()
	p.url = through.String()
	p.network, p.address = pgconn.NetworkAddress(server.Host, server.Port)
	p.life, p.end = context.WithCancel(context.Background())
	p.flow, p.freeze = context.WithCancel(p.life)
	p.running.Go(p.accept)
	return p, nil
}

// URL reaches the database through the proxy.
func (p *Proxy) URL() string { return p.url }

// Freeze makes every connection, present and new, pass nothing and stay open.
// Neither end is told if the other closes.
func (p *Proxy) Freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.freeze()
}

// Thaw lets new connections work. Those that were frozen stay so, as after a
// failover that closes no sockets.
func (p *Proxy) Thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flow.Err() != nil {
		p.flow, p.freeze = context.WithCancel(p.life)
	}
}

// Close stops the proxy and ends every connection. It may be called again.
func (p *Proxy) Close() {
	p.end()
	_ = p.listener.Close()
	p.running.Wait()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		flow := p.flow
		p.mu.Unlock()
		p.running.Go(func() { p.serve(flow, client) })
	}
}

func (p *Proxy) serve(flow context.Context, client net.Conn) {
	defer client.Close() //nolint:errcheck // nothing more is sent
	if server, err := new(net.Dialer).DialContext(flow, p.network, p.address); err == nil {
		defer server.Close() //nolint:errcheck // nothing more is sent
		open, hangUp := context.WithCancel(flow)
		defer hangUp()
		relay := func(to, from net.Conn) {
			_, _ = io.Copy(valve{flow, to}, from)
			hangUp()
		}
		p.running.Go(func() { relay(server, client) })
		p.running.Go(func() { relay(client, server) })
		<-open.Done()
	}
	if flow.Err() != nil {
		<-p.life.Done()
	}
}

// A valve writes until flow ends.
type valve struct {
	flow context.Context
	to   io.Writer
}

func (v valve) Write(b []byte) (int, error) {
	if err := v.flow.Err(); err != nil {
		return 0, err
	}
	return v.to.Write(b)
}
