package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const (
	// rereadEvery covers for a lost wake-up.
	rereadEvery = 2 * time.Second
	// readTimeout ends a stream whose region cannot read, so that its caller goes elsewhere.
	readTimeout = 5 * time.Second
)

// Feed says what a stream is about.
type Feed[Res any] struct {
	City    string
	Request proto.Message
	Topic   wake.Topic
	// Read returns the present state: the owner's, or if stale the region's copy.
	// For a copy it may return ErrNoCopy.
	Read func(ctx context.Context, stale bool) (*Res, error)
	// Older, if set, reports whether next shows an earlier state than last, as a
	// copy or a new owner may. Such a message is not sent. Without it, a copy always
	// counts as older.
	Older func(next, last *Res) bool
}

func (f *Feed[Res]) read(ctx context.Context, stale bool) (*Res, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return f.Read(ctx, stale)
}

// Watched constrains *M to be a message that can come from a copy.
type Watched[M any] interface {
	Message[M]
	GetStale() bool
}

// view is what a watcher has been sent.
type view[Res any, P Watched[Res]] struct {
	send  func(*Res) error
	older func(next, last *Res) bool
	last  *Res
}

// show sends a state if it is news. An older state from a copy is not sent, but the
// watcher is told that what it has is stale.
func (v *view[Res, P]) show(next *Res) error {
	stale := P(next).GetStale()
	switch {
	case v.last == nil:
	case proto.Equal(P(next), P(v.last)):
		return nil
	case stale && (v.older == nil || v.older(next, v.last)):
		return v.markStale()
	case v.older != nil && v.older(next, v.last):
		return nil
	}
	v.last = next
	return v.send(next)
}

// markStale repeats the last state as stale, unless the watcher knows.
func (v *view[Res, P]) markStale() error {
	if P(v.last).GetStale() {
		return nil
	}
	again := proto.CloneOf(P(v.last))
	fields := again.ProtoReflect()
	fields.Set(fields.Descriptor().Fields().ByName("stale"), protoreflect.ValueOfBool(true))
	v.last = again
	return v.send(again)
}

// Watch sends a feed's state now and at each change. The stream outlives moves
// of the city and partitions: it reads here, from the owner or from the copy,
// whichever is right at the time.
func Watch[Res any, P Watched[Res]](g *Gateway, stream grpc.ServerStreamingServer[Res], f Feed[Res]) error {
	ctx := stream.Context()
	changed := g.hub.Watch(f.Topic, wake.Routes)
	defer changed.Close()

	seen := &view[Res, P]{send: stream.Send, older: f.Older}
	for ctx.Err() == nil {
		t, pause := g.mesh.Tenures()[f.City], rereadEvery
		ours := t.Owner == g.own.Region()
		if !ours && Forwarded(ctx) {
			return notOwner(t)
		}
		if !ours {
			switch outcome, err := relay(ctx, g, t, f.Request, changed, seen.show); outcome {
			case refused:
				if seen.last == nil || apierror.ReasonOf(err) != apierror.BookingNotFound {
					return err
				}
				pause = retryPause // the booking has yet to reach a region that took its city by force
			case misdirected:
				_ = g.awaitTenure(ctx, changed, t)
				continue
			case lost:
				pause = retryPause
			case answered, unsent:
			}
		}
		next, err := f.read(ctx, !ours)
		switch {
		case err == nil:
			err = seen.show(next)
		case seen.last != nil && (errors.Is(err, ErrNoCopy) || errors.Is(err, ledger.ErrNotFound)):
			err = seen.markStale() // the booking has yet to reach this region
		case errors.Is(err, ErrNoCopy):
			err = g.unreachable(t, false, 0)
		}
		if err != nil {
			return err
		}
		_ = changed.Wait(ctx, pause)
	}
	return ctx.Err()
}

// relay passes the owner's stream on until it breaks or the city moves.
func relay[Res any](ctx context.Context, g *Gateway, t ledger.Tenure, req proto.Message, changed *wake.Waiter, send func(*Res) error) (outcome, error) {
	conn := g.mesh.Peer(t.Owner).Conn()
	if conn == nil {
		return unsent, nil
	}
	moved := func() bool { return g.mesh.Tenures()[t.City].Epoch != t.Epoch }
	relaying, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() { // an owner that has not heard of a failover would never end its stream
		for !moved() && relaying.Err() == nil {
			_ = changed.Wait(relaying, time.Hour)
		}
		cancel()
	})

	method, _ := grpc.Method(ctx)
	upstream, err := conn.NewStream(g.wrap(relaying, t), &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		_ = upstream.SendMsg(req) // RecvMsg reports the failure
		_ = upstream.CloseSend()
	}
	for err == nil {
		next := new(Res)
		if err = upstream.RecvMsg(next); err == nil {
			if err := send(next); err != nil {
				return refused, err
			}
		}
	}
	switch {
	case moved():
		return misdirected, err
	case apierror.ReasonOf(err).RetryAfter() > 0: // such as the owner's node stopping
		return lost, err
	default:
		return g.outcomeOf(ctx, err), err
	}
}
