// Package tuning holds the runtime and gRPC settings that were chosen by
// measurement. The benchmark's baselines use them too, so that it compares designs.
package tuning

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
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
