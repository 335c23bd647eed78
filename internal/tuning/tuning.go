// Package tuning holds the runtime and gRPC settings that were chosen by
// measurement. The benchmark's baselines use them too, so that it compares designs.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"google.golang.org/grpc"
)

// headroom is the least that the heap may grow by between collections.
const headroom = 64 << 20

// CollectLess gives a small heap more room, unless GOGC is set. A node's live heap
// is often a few megabytes, so by default it would collect many times a second. A
// large one keeps Go's default, where a fixed higher GOGC would multiply it.
func CollectLess() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

// pace runs again after each collection.
func pace(struct{}) {
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	const smallest = 4 << 20 // the runtime scales this minimum by GOGC as well
	debug.SetGCPercent(int(max(100, 100*headroom/max(smallest, scanned[0].Value.Uint64()+scanned[1].Value.Uint64()))))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}

// The HTTP/2 flow-control windows are fixed. To size them itself, gRPC sends a ping
// after nearly every message of a quiet connection, which wakes both ends again.
const (
	StreamWindow = 1 << 20 // the largest request, so that none waits a round trip for room
	ConnWindow   = 16 << 20
)

// Server returns the options of a gRPC server.
func Server() []grpc.ServerOption {
	return []grpc.ServerOption{
		// A fresh goroutine grows its stack several times in every call. Calls wait for
		// a commit, so there must be as many workers as calls in flight, not as cores.
		grpc.NumStreamWorkers(1024),
		grpc.StaticStreamWindowSize(StreamWindow), grpc.StaticConnWindowSize(ConnWindow),
	}
}
