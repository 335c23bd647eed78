package node

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// minHeapGrowth is the least that the heap may grow by between collections.
const minHeapGrowth = 64 << 20

// TuneGC lets a small heap grow by minHeapGrowth between collections, unless GOGC is
// set. A node's live heap is often a few megabytes, so by default it would collect many
// times a second. That adds a third or more to the processor time of a bare gRPC call.
//
// No single setting does this. GOGC=400 saves nearly as much, but lets a large heap
// grow fivefold too. With a memory limit alone, every heap grows to that limit.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		setGCPercent(struct{}{})
	}
}

// setGCPercent runs again after each collection.
func setGCPercent(struct{}) {
	scanned := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(scanned)
	const smallest = 4 << 20 // the runtime scales this minimum by GOGC as well
	debug.SetGCPercent(int(max(100, 100*minHeapGrowth/max(smallest, scanned[0].Value.Uint64()+scanned[1].Value.Uint64()))))
	runtime.AddCleanup(new(*byte), setGCPercent, struct{}{})
}
