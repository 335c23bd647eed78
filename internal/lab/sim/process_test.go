package sim

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
)

// process is the sched.Scheduler of one node. Its tasks pause and die together.
type process struct {
	*loop
	pausedUntil time.Duration
}

func (p *process) Now() time.Time          { return dawn.Add(p.now) }
func (p *process) Go(task func())          { p.spawnIn(p, task) }
func (p *process) NewSignal() sched.Signal { return &signal{loop: p.loop} }

func (p *process) AfterFunc(d time.Duration, fn func()) func() bool { return p.afterFunc(d, fn) }

func (p *process) WithCancel(parent context.Context) (context.Context, context.CancelFunc) {
	c := p.newScope(parent)
	return c, c.cancel
}

func (p *process) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	c := p.newScope(parent)
	if deadline := p.Now().Add(d); c.err == nil && (c.deadline.IsZero() || deadline.Before(c.deadline)) {
		stop := p.afterFunc(d, func() { c.end(context.DeadlineExceeded) })
		c.deadline, c.onEnd = deadline, func() { stop() }
	}
	return c, c.cancel
}

// scope is a context that ends in simulated time, and wakes the tasks that wait under it.
type scope struct {
	context.Context
	loop     *loop
	deadline time.Time
	err      error
	parent   *scope
	children []*scope
	waiting  []*task
	onEnd    func()
}

type scopeKey struct{}

// never is every scope's Done channel. A task that waited on it would hang the schedule.
var never = make(chan struct{})

func (l *loop) newScope(parent context.Context) *scope {
	c := &scope{Context: parent, loop: l, parent: scopeOf(parent)}
	if p := c.parent; p != nil {
		if c.deadline, c.err = p.deadline, p.err; c.err == nil {
			p.children = append(p.children, c)
		}
	}
	return c
}

// scopeOf returns nil for a context that cannot end.
func scopeOf(ctx context.Context) *scope {
	if ctx.Done() == nil {
		return nil
	}
	return ctx.Value(scopeKey{}).(*scope)
}

func (c *scope) Deadline() (time.Time, bool) { return c.deadline, !c.deadline.IsZero() }
func (c *scope) Done() <-chan struct{}       { return never }
func (c *scope) Err() error                  { return c.err }

func (c *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *scope) cancel() { c.end(context.Canceled) }

func (c *scope) end(err error) {
	if c.err != nil {
		return
	}
	if c.err = err; c.parent != nil {
		c.parent.children = without(c.parent.children, c)
	}
	for _, t := range c.waiting {
		c.loop.wake(t)
	}
	for len(c.children) > 0 {
		c.children[0].end(err)
	}
	if c.onEnd != nil {
		c.onEnd()
	}
}

// signal implements sched.Signal.
type signal struct {
	loop    *loop
	pending bool
	waiter  *task
}

func (s *signal) Notify() {
	if s.pending = true; s.waiter != nil {
		s.loop.wake(s.waiter)
	}
}

func (s *signal) Wait(ctx context.Context, timeout time.Duration) error {
	if !s.pending {
		s.waiter = s.loop.current
		_ = s.loop.sleepUnder(ctx, timeout)
	}
	s.pending, s.waiter = false, nil
	return ctx.Err()
}

// sleepUnder is sleep, cut short by the end of ctx.
func (l *loop) sleepUnder(ctx context.Context, d time.Duration) error {
	switch c, t := scopeOf(ctx), l.current; {
	case c == nil:
		l.sleep(d)
	case c.err == nil:
		c.waiting = append(c.waiting, t)
		l.sleep(d)
		c.waiting = without(c.waiting, t)
	}
	return ctx.Err()
}
