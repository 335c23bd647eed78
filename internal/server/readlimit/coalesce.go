package readlimit

import (
	"context"
	"sync"
)

// Coalescer lets concurrent callers share one run of some work. Its zero value is ready.
type Coalescer struct {
	rounds sync.Map // of *rounds, by name
}

// rounds runs one piece of work again and again, for whoever has asked by then.
type rounds struct {
	running sync.Mutex

	mu   sync.Mutex
	next *round // which has not begun
}

type round struct {
	done chan struct{}
	err  error
}

// Do runs work once for all who ask under one name at about the same time, and
// never twice at once. Unlike with singleflight, a caller's run begins after its
// call, so it sees all that came before. The work must bound itself: it goes on when
// its callers have gone.
func (c *Coalescer) Do(ctx context.Context, name string, work func(context.Context) error) error {
	stored, _ := c.rounds.LoadOrStore(name, &rounds{})
	rs, _ := stored.(*rounds)
	r := rs.join(context.WithoutCancel(ctx), work)
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (rs *rounds) join(ctx context.Context, work func(context.Context) error) *round {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round{done: make(chan struct{})}
		go rs.runNext(ctx, work)
	}
	return rs.next
}

func (rs *rounds) runNext(ctx context.Context, work func(context.Context) error) {
	rs.running.Lock()
	defer rs.running.Unlock()
	rs.mu.Lock()
	r := rs.next
	rs.next = nil
	rs.mu.Unlock()
	r.err = work(ctx)
	close(r.done)
}
