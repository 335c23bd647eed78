// Package tuning holds the runtime and gRPC settings that were chosen by
// measurement. The benchmark's baselines use them too, so that it compares designs.
package tuning

import (
	"os"
	"runtime/debug"

	"google.golang.org/grpc"
)

// CollectLess trades memory for processor time, unless GOGC says otherwise. A
// node's live heap is small, so by default it would collect many times a second.
func CollectLess() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}

// Server returns the options of a gRPC server.
func Server() []grpc.ServerOption {
	return []grpc.ServerOption{
		// A fresh goroutine grows its stack several times in every call. Calls wait for
		// a commit, so there must be as many workers as calls in flight, not as cores.
		grpc.NumStreamWorkers(1024),
	}
}
