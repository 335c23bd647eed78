package check

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// BenchmarkStuckRide searches bookings of which none is stuck, so it sees them all.
// A passing history never gets this far; package report has the benchmark for those.
func BenchmarkStuckRide(b *testing.B) {
	for _, bookings := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprint(bookings), func(b *testing.B) {
			s := newScript()
			for n := range bookings {
				s.call(float64(n), history.Book, fmt.Sprint("bom-ann-", n), history.Matching, "")
			}
			b.ReportAllocs()
			for b.Loop() {
				require.Empty(b, stuckRide(s.Calls, s.Calls))
			}
		})
	}
}
