// Package bench puts load on a cluster through its public API, and measures it.
package bench

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/wire/apierror"
)

// graceTime is how long the operations under way at the end may take to finish.
const graceTime = 30 * time.Second

// Load says how hard to push.
type Load struct {
	Callers  int
	Duration time.Duration
	// Rate, if set, starts operations on a schedule, and Callers only bounds how many
	// are under way. Latency then counts from the intended start, so a stall is
	// charged to every operation that it delayed.
	Rate float64
}

// Result is what a run measured. Only operations that succeeded count in its rate
// and latencies.
type Result struct {
	Count     int64   `json:"count"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"perSecond"`
	P50Ms     float64 `json:"p50Ms"`
	P99Ms     float64 `json:"p99Ms"`
	MaxMs     float64 `json:"maxMs"`
	Errors    int64   `json:"errors"`
	// Reasons counts the errors by reason.
	Reasons map[string]int64 `json:"reasons"`
	// Missed counts scheduled operations that no caller was free to start in time.
	Missed int64 `json:"missed"`
}

// operation is the nth unit of a workload. One caller's operations never overlap.
type operation func(ctx context.Context, caller int, n int64) error

// measure runs an operation under a load. It stops early if ctx ends.
func (l Load) measure(ctx context.Context, op operation) Result {
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer time.AfterFunc(l.Duration+graceTime, cancel).Stop()
	var (
		began, next = time.Now(), atomic.Int64{}
		callers     sync.WaitGroup
		mu          sync.Mutex
		latencies   = hdrhistogram.New(1, time.Hour.Microseconds(), 3)
		result      = Result{Reasons: map[string]int64{}}
	)
	for caller := range l.Callers {
		callers.Go(func() {
			// A context each, or all calls would queue on the lock of one.
			calls, cancel := context.WithCancel(calls)
			defer cancel()
			for {
				n, start := next.Add(1)-1, time.Now()
				if start.Sub(began) >= l.Duration || ctx.Err() != nil {
					return
				}
				if l.Rate > 0 {
					start = began.Add(time.Duration(float64(n) / l.Rate * float64(time.Second)))
					if wait := time.Until(start); start.Sub(began) >= l.Duration || wait > 0 && wake.Sleep(ctx, wait) != nil {
						return
					}
				}
				err := op(calls, caller, n)
				took := time.Since(start)
				mu.Lock()
				if err == nil {
					_ = latencies.RecordValue(took.Microseconds()) // an hour is beyond graceTime
				} else {
					result.Errors++
					result.Reasons[reasonOf(err)]++
				}
				mu.Unlock()
			}
		})
	}
	callers.Wait()

	ms := func(percentile float64) float64 { return float64(latencies.ValueAtPercentile(percentile)) / 1000 }
	result.Count, result.Seconds = latencies.TotalCount(), time.Since(began).Seconds()
	result.PerSecond, result.P50Ms, result.P99Ms, result.MaxMs = float64(result.Count)/result.Seconds, ms(50), ms(99), ms(100)
	result.Missed = max(0, int64(l.Rate*min(l.Duration.Seconds(), result.Seconds))-result.Count-result.Errors)
	return result
}

func reasonOf(err error) string {
	if reason := apierror.ReasonOf(err); reason != "" {
		return string(reason)
	}
	if st, ok := status.FromError(err); ok {
		return st.Code().String()
	}
	for errors.Unwrap(err) != nil { // the cause, without the ports and IDs around it
		err = errors.Unwrap(err)
	}
	return err.Error()
}
