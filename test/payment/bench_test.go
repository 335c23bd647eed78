package payment_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/sandbox"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	providerLatency = 300 * time.Millisecond
	// spell is how long one kind of ride is booked before the other has its turn.
	spell = 2 * time.Second
)

func startSlowProvider(b *testing.B, callsPerSecond int) *tc.Cluster {
	return tc.Start(b, tc.Options{
		Regions: 1, Sandbox: sandbox.Options{Latency: providerLatency},
		// No ride is cancelled for want of a driver, so holds are all that is asked for.
		Env: []string{fmt.Sprint("ONECAB_PAYMENTS_CALLS_PER_SECOND=", callsPerSecond), "ONECAB_LIMITS_MATCHING=1h"},
	})
}

func cardRide() *onecabv1.BookRideRequest { return byCard(rand.Text(), sandbox.CardVisa, "10 USD") }

func otherRide() *onecabv1.BookRideRequest {
	req := cardRide()
	req.Card = nil
	return req
}

// sample is the bookings of one kind.
type sample struct {
	latencies []time.Duration
	elapsed   time.Duration
}

// offer books on a schedule. Latency counts from when a call was due, so a stall
// cannot hide by holding the next calls back.
func (s *sample) offer(b *testing.B, c *tc.Cluster, perSecond int, ride func() *onecabv1.BookRideRequest) {
	var calls sync.WaitGroup
	api, ctx, began := c.At(tc.India), tc.Context(b), time.Now()
	latencies := make([]time.Duration, perSecond*int(spell.Seconds()))
	for i := range latencies {
		due := began.Add(time.Duration(i) * time.Second / time.Duration(perSecond))
		time.Sleep(time.Until(due))
		calls.Go(func() {
			_, err := api.BookRide(ctx, ride())
			assert.NoError(b, err)
			latencies[i] = time.Since(due)
		})
	}
	calls.Wait()
	s.latencies, s.elapsed = append(s.latencies, latencies...), s.elapsed+time.Since(began)
}

func (s *sample) figures() map[string]float64 {
	slices.Sort(s.latencies)
	n := len(s.latencies)
	return map[string]float64{
		"rides/s": float64(n) / s.elapsed.Seconds(),
		"p50-ms":  s.latencies[n/2].Seconds() * 1000,
		"p99-ms":  s.latencies[n*99/100].Seconds() * 1000,
	}
}

func awaitHolds(b *testing.B, c *tc.Cluster, n int) {
	tc.Await(b, func(t *assert.CollectT) { require.Equal(t, n, len(c.Sandbox.Intents())) })
}

// BenchmarkBookRide books card rides and rides paid elsewhere in turns, so that both
// see the same machine and database. The rate limit lets the holds keep up: their
// work is part of what is measured.
func BenchmarkBookRide(b *testing.B) {
	for _, perSecond := range []int{80, 400} {
		b.Run(fmt.Sprint("offered=", perSecond), func(b *testing.B) {
			c := startSlowProvider(b, 2*perSecond)
			var warmUp, card, other sample
			warmUp.offer(b, c, perSecond, cardRide)
			for b.Loop() {
				awaitHolds(b, c, len(warmUp.latencies)+len(card.latencies))
				other.offer(b, c, perSecond, otherRide)
				card.offer(b, c, perSecond, cardRide)
			}
			b.ReportMetric(0, "ns/op")
			for unit, figure := range card.figures() {
				b.ReportMetric(figure, "card-"+unit)
				b.ReportMetric(other.figures()[unit], "elsewhere-"+unit)
				b.ReportMetric(figure/other.figures()[unit], "ratio-"+unit)
			}
		})
	}
}

// BenchmarkHolds books twice as fast as the limit allows holds, and reads their rate
// from the provider's ledger. One at a time, they would come to 3.3 a second.
func BenchmarkHolds(b *testing.B) {
	for _, limit := range []int{25, 80, 400} {
		b.Run(fmt.Sprint("limit=", limit), func(b *testing.B) {
			c := startSlowProvider(b, limit)
			var card sample
			for b.Loop() {
				card.offer(b, c, 2*limit, cardRide)
			}
			awaitHolds(b, c, len(card.latencies))
			holds := c.Sandbox.Intents()[limit:] // past the limiter's opening burst
			perSecond := float64(len(holds)-1) / holds[len(holds)-1].Created.Sub(holds[0].Created).Seconds()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(perSecond, "holds/s")
			b.ReportMetric(perSecond/float64(limit), "of-limit")
		})
	}
}
