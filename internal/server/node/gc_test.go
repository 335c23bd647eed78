package node

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOnlyASmallHeapGrowsToManyTimesItsSize(t *testing.T) {
	t.Setenv("GOGC", "")
	awaitGrowth := func(least, most uint64) {
		t.Helper()
		require.Eventually(t, func() bool {
			runtime.GC()
			heap := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
			metrics.Read(heap)
			growth := heap[0].Value.Uint64() - heap[1].Value.Uint64()
			return least <= growth && growth <= most
		}, time.Minute, time.Millisecond)
	}
	TuneGC()
	awaitGrowth(minHeapGrowth*3/4, minHeapGrowth*5/4)
	large := make([]byte, 4*minHeapGrowth)
	awaitGrowth(4*minHeapGrowth, 5*minHeapGrowth)
	runtime.KeepAlive(large)
	awaitGrowth(minHeapGrowth*3/4, minHeapGrowth*5/4)
}
