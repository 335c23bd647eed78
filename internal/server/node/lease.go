package node

import (
	"context"
	"log/slog"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
)

const (
	renewEvery = 500 * time.Millisecond
	leaseTTL   = 3 * time.Second
)

// campaign leads whenever this node holds the region's lease. The lease only saves
// work: a paused leader that goes on for a moment does no harm.
func (n *node) campaign(ctx context.Context) {
	holder := n.health.ID
	var resign func()
	for ctx.Err() == nil {
		renewing, cancel := context.WithTimeout(ctx, leaseTTL)
		held, err := n.store.RenewLease(renewing, holder, leaseTTL)
		cancel()
		switch {
		case held && resign == nil:
			slog.Info("leading the region's background work")
			resign = start(ctx, n.lead)
		case !held && err == nil && resign != nil:
			resign()
			resign = nil
		}
		_ = wake.Sleep(ctx, renewEvery)
	}
	if resign != nil {
		resign()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = n.store.ReleaseLease(ctx, holder) // else it lapses
	}
}

// start runs work in the background, and returns how to stop it and wait for it.
func start(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
