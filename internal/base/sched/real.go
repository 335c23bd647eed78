package sched

import (
	"context"
	"time"
)

// Real is Go's own scheduler, with the machine's clock.
var Real Scheduler = goRuntime{}

type goRuntime struct{}

func (goRuntime) Now() time.Time    { return time.Now() }
func (goRuntime) Go(task func())    { go task() }
func (goRuntime) NewSignal() Signal { return make(Channel, 1) }

func (goRuntime) AfterFunc(d time.Duration, fn func()) func() bool { return time.AfterFunc(d, fn).Stop }

func (goRuntime) WithCancel(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithCancel(ctx)
}

func (goRuntime) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

// Channel is the real Signal, for code that also selects on it. Its capacity is one.
type Channel chan struct{}

// Notify implements Signal.
func (c Channel) Notify() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Wait implements Signal.
func (c Channel) Wait(ctx context.Context, timeout time.Duration) error {
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	select {
	case <-c:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
