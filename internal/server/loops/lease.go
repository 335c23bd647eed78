package loops

import (
	"context"
	"log/slog"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
)

const (
	renewEvery = 500 * time.Millisecond
	leaseTTL   = 3 * time.Second
)

// campaign leads whenever this node holds the region's lease. The lease only saves
// work: a paused leader that goes on for a moment does no harm.
func (l *Loops) campaign(ctx context.Context) {
	lease, holder := l.config.DB.Lease, l.config.NodeID
	var resign func()
	for ctx.Err() == nil {
		renewing, cancel := l.scheduler.WithTimeout(ctx, leaseTTL)
		held, err := lease.RenewLease(renewing, holder, leaseTTL)
		cancel()
		switch {
		case held && resign == nil:
			slog.Info("leading the region's background work")
			resign = sched.Start(ctx, l.scheduler, l.lead)
		case !held && err == nil && resign != nil:
			resign()
			resign = nil
		}
		_ = sched.Sleep(ctx, l.scheduler, renewEvery)
	}
	if resign != nil {
		resign()
		ctx, cancel := l.scheduler.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = lease.ReleaseLease(ctx, holder) // else it lapses
	}
}
