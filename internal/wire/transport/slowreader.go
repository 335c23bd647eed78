package transport

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// DropStalledReaders fails a stream's send once its reader has taken nothing for a time.
// The handler must then return, which is what ends the send that is blocked.
func DropStalledReaders(timeout time.Duration) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		return handler(server, timedSends{stream, timeout})
	}
}

type timedSends struct {
	grpc.ServerStream
	timeout time.Duration
}

func (s timedSends) SendMsg(m any) error {
	sent := make(chan error, 1)
	go func() { sent <- s.ServerStream.SendMsg(m) }()
	select {
	case err := <-sent:
		return err
	case <-time.After(s.timeout):
		return status.Errorf(codes.DeadlineExceeded, "the peer has read nothing for %v", s.timeout)
	}
}
