package tuning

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
	CollectLess()
	awaitGrowth(headroom*3/4, headroom*5/4)
	large := make([]byte, 4*headroom)
	awaitGrowth(4*headroom, 5*headroom)
	runtime.KeepAlive(large)
	awaitGrowth(headroom*3/4, headroom*5/4)
}
