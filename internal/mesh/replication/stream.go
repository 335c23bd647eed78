package replication

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// readerSilence is generous: a reader commits between messages, and may wait for a lock.
const readerSilence = 30 * time.Second

// receive handles a stream's messages, and gives up on one that falls silent: the
// peer's other nodes may answer pings while this one is frozen.
func receive[M any](ctx context.Context, silence time.Duration, open func(context.Context) (grpc.ServerStreamingClient[M], error), handle func(*M) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	stream, err := open(ctx)
	for err == nil {
		var m *M
		if m, err = stream.Recv(); err == nil {
			watchdog.Stop()
			err = handle(m)
			watchdog.Reset(silence)
		}
	}
	return fromWire(err)
}

// impatient is a stream that gives up on a reader who takes nothing more. Its
// handler must return after a failed Send, which is what ends the blocked one.
type impatient[M any] struct {
	grpc.ServerStreamingServer[M]
	silence time.Duration
}

func (s impatient[M]) Send(m *M) error {
	sent := make(chan error, 1)
	go func() { sent <- s.ServerStreamingServer.Send(m) }()
	select {
	case err := <-sent:
		return err
	case <-time.After(s.silence):
		return status.Errorf(codes.DeadlineExceeded, "the peer has read nothing for %v", s.silence)
	}
}
