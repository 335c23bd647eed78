// Package sched is how the background loops see time and concurrency. A server runs
// them on goroutines and real timers. The simulation runs the same code on a scheduler
// of its own, where a seed decides the order of every step.
//
// So a loop uses no go statement, channel or timer, derives its contexts here, and
// holds no lock while it waits.
package sched

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// Forever is a wait with no time limit.
const Forever = time.Duration(math.MaxInt64)

// Scheduler runs tasks and keeps their timers.
type Scheduler interface {
	// Now is for measuring how long something takes. It is not the region's time.
	Now() time.Time
	Go(task func())
	// AfterFunc calls fn, which must not wait, after a time unless it is stopped first.
	AfterFunc(d time.Duration, fn func()) (stop func() bool)
	WithCancel(context.Context) (context.Context, context.CancelFunc)
	WithTimeout(context.Context, time.Duration) (context.Context, context.CancelFunc)
	NewSignal() Signal
}

// Signal wakes one task. Notifications that come while it does not wait fold into one.
type Signal interface {
	Notify()
	// Wait returns after a notification or a timeout. It fails only if ctx ends.
	Wait(ctx context.Context, timeout time.Duration) error
}

// Sleep waits for a while. It fails only if ctx ends.
func Sleep(ctx context.Context, s Scheduler, d time.Duration) error {
	return s.NewSignal().Wait(ctx, d)
}

// Since is time.Since by a scheduler's clock.
func Since(s Scheduler, t time.Time) time.Duration { return s.Now().Sub(t) }

// Group is a sync.WaitGroup for a scheduler's tasks. One task at a time may wait for it.
type Group struct {
	scheduler Scheduler
	running   atomic.Int64
	idle      Signal
}

// NewGroup returns an empty group.
func NewGroup(s Scheduler) *Group { return &Group{scheduler: s, idle: s.NewSignal()} }

// Go starts a task.
func (g *Group) Go(task func()) {
	g.running.Add(1)
	g.scheduler.Go(func() {
		if task(); g.running.Add(-1) == 0 {
			g.idle.Notify()
		}
	})
}

// Wait returns once every task has.
func (g *Group) Wait() {
	for g.running.Load() > 0 {
		_ = g.idle.Wait(context.Background(), Forever)
	}
}

// Start runs a task in the background. Stop cancels it and waits for it to return.
func Start(ctx context.Context, s Scheduler, task func(context.Context)) (stop func()) {
	ctx, cancel := s.WithCancel(ctx)
	running := NewGroup(s)
	running.Go(func() { task(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
