package sim

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

var errReset = status.Error(codes.Unavailable, "the node is gone")

type route struct{ from, to *region }

// link is one direction between two regions.
type link struct {
	cut bool
	lag time.Duration
	// backlog holds up streams alone, so that calls overtake them.
	backlog time.Duration
}

func (w *world) latency(l *link) time.Duration { return w.between(5*ms, 40*ms+l.lag) }

// pipe carries messages in order. As over TCP, a cut loses none: it holds them up.
type pipe struct {
	*world
	link    *link
	queue   []message
	arrived signal
}

type message struct {
	at   time.Duration
	body any
	end  error // of the call, or nil
}

func (w *world) newPipe(from, to *region) *pipe {
	return &pipe{world: w, link: w.links[route{from, to}], arrived: signal{loop: w.loop}}
}

func (p *pipe) send(m message) {
	m.at += p.now + p.latency(p.link)
	p.queue = append(p.queue, m)
	p.arrived.Notify()
}

func (p *pipe) receive(ctx context.Context) (any, error) {
	for ctx.Err() == nil {
		switch {
		case len(p.queue) == 0:
			_ = p.arrived.Wait(ctx, sched.Forever)
		case p.now < p.queue[0].at:
			_ = p.sleepUnder(ctx, p.queue[0].at-p.now)
		case p.link.cut:
			_ = p.sleepUnder(ctx, p.between(200*ms, second))
		default:
			m := p.queue[0]
			p.queue = p.queue[1:]
			return m.body, m.end
		}
	}
	return nil, ctx.Err()
}

// connection stands for gRPC between a node and another region's nodes.
type connection struct {
	*world
	from, to *region
	calls    []*scope
	closed   bool
}

func (n *node) dial(to topology.Region) (*peer.Connection, error) {
	c := &connection{world: n.w, from: n.region, to: n.w.regions[to.Number-1]}
	return &peer.Connection{Protocol: c, Close: func() {
		c.check.barrierMayFail()
		for c.closed = true; len(c.calls) > 0; {
			c.calls[0].cancel()
		}
	}}, nil
}

// call is an open call, as its client holds it.
type call struct {
	*scope
	replies *pipe
}

// open sends a request to one of the other region's nodes, where serve handles it.
func (c *connection) open(ctx context.Context, serve func(context.Context, *node, *pipe) (any, error)) call {
	client, replies := c.newScope(ctx), c.newPipe(c.to, c.from)
	listening := slices.DeleteFunc(slices.Clone(c.to.nodes), func(n *node) bool { return n.loops == nil })
	switch {
	case c.closed || client.err != nil:
		client.cancel()
		return call{client, replies}
	case len(listening) == 0:
		replies.send(message{end: errReset})
		return call{client, replies}
	}
	server := c.newScope(auth.WithIdentity(context.Background(), auth.Identity{Subject: c.from.name}))
	request, n := c.newPipe(c.from, c.to), pick(c.loop, listening)
	request.send(message{})
	c.calls, client.onEnd = append(c.calls, client), func() {
		if c.calls = without(c.calls, client); server.err == nil {
			c.afterFunc(c.latency(request.link), server.cancel)
		}
	}
	n.Go(func() {
		last := message{end: errReset} // if a crash unwinds this task
		defer func() {
			server.cancel()
			replies.send(last)
		}()
		if _, err := request.receive(server); err == nil {
			last.body, last.end = serve(server, n, replies)
		}
	})
	return call{client, replies}
}

func unary[Res any](ctx context.Context, c *connection, serve func(context.Context, *node) (*Res, error)) (*Res, error) {
	call := c.open(ctx, func(ctx context.Context, n *node, _ *pipe) (any, error) { return serve(ctx, n) })
	defer call.cancel()
	res, err := call.replies.receive(call)
	if err != nil {
		return nil, err
	}
	return res.(*Res), nil
}

// whenReady refuses a call as the server's interceptor does, unless the node may speak with its peers.
func whenReady[Req, Res any](req *Req, method func(peerv1.PeerServiceServer, context.Context, *Req) (*Res, error)) func(context.Context, *node) (*Res, error) {
	return func(ctx context.Context, n *node) (*Res, error) {
		if err := n.loops.Mesh.Ready(); err != nil {
			return nil, err
		}
		return method(n.loops.PeerService(), ctx, req)
	}
}

func (c *connection) Ping(ctx context.Context, req *peerv1.PingRequest, _ ...grpc.CallOption) (*peerv1.PingResponse, error) {
	return unary(ctx, c, func(ctx context.Context, n *node) (*peerv1.PingResponse, error) {
		return n.loops.PeerService().Ping(ctx, req)
	})
}

func (c *connection) Barrier(ctx context.Context, req *peerv1.BarrierRequest, _ ...grpc.CallOption) (*peerv1.BarrierResponse, error) {
	return unary(ctx, c, whenReady(req, peerv1.PeerServiceServer.Barrier))
}

func (c *connection) PrepareHandover(ctx context.Context, req *peerv1.PrepareHandoverRequest, _ ...grpc.CallOption) (*peerv1.PrepareHandoverResponse, error) {
	return unary(ctx, c, whenReady(req, peerv1.PeerServiceServer.PrepareHandover))
}

func (c *connection) Follow(ctx context.Context, req *peerv1.FollowRequest, _ ...grpc.CallOption) (grpc.ServerStreamingClient[peerv1.FollowResponse], error) {
	return openStream(ctx, c, req, peerv1.PeerServiceServer.Follow, func(*peerv1.FollowResponse) error { return nil }), nil
}

func (c *connection) Fetch(ctx context.Context, req *peerv1.FetchRequest, _ ...grpc.CallOption) (grpc.ServerStreamingClient[peerv1.FetchResponse], error) {
	return openStream(ctx, c, req, peerv1.PeerServiceServer.Fetch, func(m *peerv1.FetchResponse) error {
		if len(m.GetCursors()) > 0 {
			c.reached["fetch of everything"]++
		} else if records := m.GetRecords(); len(records) > 0 && records[0].GetAt().GetRegion() != c.to.name {
			c.reached["relay"]++
		}
		if c.loseInMidFetch && len(ledger.ReadNews(m.GetPage()).Versions) > 0 && c.oneIn(2) {
			c.loseInMidFetch = false
			c.reached["region lost in mid-fetch"]++
			c.spawn(func() { c.lose(c.to) })
		}
		c.sleep(c.between(0, 20*ms))
		if c.stormy && c.oneIn(15) {
			c.reached["fetch broken off"]++
			c.sleep(c.between(0, peer.Silence))
			return errReset
		}
		return nil
	}), nil
}

func openStream[Req, Res any](ctx context.Context, c *connection, req *Req,
	method func(peerv1.PeerServiceServer, *Req, grpc.ServerStreamingServer[Res]) error, beforeSend func(*Res) error,
) clientStream[Res] {
	return clientStream[Res]{call: c.open(ctx, func(ctx context.Context, n *node, replies *pipe) (any, error) {
		if err := n.loops.Mesh.Ready(); err != nil {
			return nil, err
		}
		return nil, cmp.Or(method(n.loops.PeerService(), req, serverStream[Res]{ctx: ctx, replies: replies, beforeSend: beforeSend}), io.EOF)
	})}
}

type clientStream[Res any] struct {
	grpc.ClientStream
	call call
}

func (s clientStream[Res]) Recv() (*Res, error) {
	m, err := s.call.replies.receive(s.call)
	res, _ := m.(*Res)
	return res, err
}

type serverStream[Res any] struct {
	grpc.ServerStream
	ctx        context.Context
	replies    *pipe
	beforeSend func(*Res) error
}

func (s serverStream[Res]) Context() context.Context { return s.ctx }

func (s serverStream[Res]) Send(m *Res) error {
	err := cmp.Or(s.beforeSend(m), s.ctx.Err())
	if err == nil {
		s.replies.send(message{at: s.replies.link.backlog, body: m})
	}
	return err
}
