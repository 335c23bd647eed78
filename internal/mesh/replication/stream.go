package replication

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/sched"
)

// receive handles a stream's messages, and gives up on one that falls silent: the
// peer's other nodes may answer pings while this one is frozen.
func receive[M any](ctx context.Context, s sched.Scheduler, silence time.Duration, open func(context.Context) (grpc.ServerStreamingClient[M], error), handle func(*M) error) error {
	ctx, cancel := s.WithCancel(ctx)
	defer cancel()
	stopTimer := s.AfterFunc(silence, cancel)
	defer func() { stopTimer() }()
	stream, err := open(ctx)
	for err == nil {
		var m *M
		if m, err = stream.Recv(); err == nil {
			stopTimer()
			err = handle(m)
			stopTimer = s.AfterFunc(silence, cancel)
		}
	}
	return fromWire(err)
}
