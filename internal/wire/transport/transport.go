// Package transport holds what both ends of a gRPC connection share: window sizes,
// how a token travels, and how new nodes are found.
package transport

import "google.golang.org/grpc"

// The HTTP/2 flow-control windows are fixed. To size them itself, gRPC sends a ping
// after nearly every message of a quiet connection, which wakes both ends again.
const (
	StreamWindow = 1 << 20 // the largest request, so that none waits a round trip for room
	ConnWindow   = 16 << 20
)

// ServerOptions returns the options of a gRPC server.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		// A fresh goroutine grows its stack several times in every call. Calls wait for
		// a commit, so there must be as many workers as calls in flight, not as cores.
		grpc.NumStreamWorkers(1024),
		grpc.StaticStreamWindowSize(StreamWindow), grpc.StaticConnWindowSize(ConnWindow),
	}
}
