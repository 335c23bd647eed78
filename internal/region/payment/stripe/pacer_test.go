package stripe

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

const stripesLimit = 25

// limiters are two ways in which an account's limit may be kept.
var limiters = map[string]func() (admit func() bool){
	"by the second": func() func() bool {
		perSecond := map[int64]int{}
		return func() bool {
			perSecond[time.Now().Unix()]++
			return perSecond[time.Now().Unix()] <= stripesLimit
		}
	},
	"by a bucket": func() func() bool { return rate.NewLimiter(stripesLimit, stripesLimit).Allow },
}

// flood has each region's callers keep an endpoint busy for a minute of simulated time.
func flood(ctx context.Context, regions []*pacer, admit func() bool) (admitted []int, refused int) {
	const callers, oneWay = 50, 150 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var (
		mu sync.Mutex
		wg sync.WaitGroup
	)
	admitted = make([]int, len(regions))
	for i := range callers * len(regions) {
		wg.Go(func() {
			for region := i % len(regions); ; {
				perSecond, err := regions[region].wait(ctx)
				if err != nil {
					return
				}
				time.Sleep(oneWay)
				mu.Lock()
				ok := admit()
				if ok {
					admitted[region]++
				} else {
					refused++
				}
				mu.Unlock()
				if time.Sleep(oneWay); !ok {
					regions[region].refused(perSecond)
				}
			}
		})
	}
	wg.Wait()
	return admitted, refused
}

func TestRegionsShareTheAccountsLimit(t *testing.T) {
	for name, limiter := range limiters {
		for _, c := range []struct {
			regions             int
			setting             float64
			leastUsed, mostLost float64 // shares of the limit
		}{{1, stripesLimit, 0.95, 0.001}, {3, stripesLimit, 0.85, 0.1}, {1, 80, 0.85, 0.1}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					const whole = 60.0 * stripesLimit
					regions := make([]*pacer, c.regions)
					for i := range regions {
						regions[i] = newPacer(c.setting)
					}
					admitted, refused := flood(t.Context(), regions, limiter())
					t.Log(admitted, refused)
					used := 0
					for _, n := range admitted {
						used += n
						assert.Greater(t, float64(n), whole/float64(c.regions)/2, "no region starves")
					}
					assert.Greater(t, float64(used)/whole, c.leastUsed)
					assert.Less(t, float64(refused)/whole, c.mostLost)

					admitted, _ = flood(t.Context(), regions[:1], limiter())
					assert.Greater(t, float64(admitted[0])/whole, 0.8, "a region that is left alone gets the whole")
				})
			})
		}
	}
}

func TestOtherCallsGiveWayToUrgentOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, results := newPacer(1), make(chan string, 6)
		for _, name := range []string{"first", "next", "queued", "queued", "urgent", "late"} {
			go func() {
				ctx := t.Context()
				if name == "urgent" {
					ctx = provider.Urgent(ctx)
				}
				_, err := p.wait(ctx)
				results <- fmt.Sprint(name, " ", err == nil)
			}()
			synctest.Wait()
		}
		var got []string
		for range cap(results) {
			got = append(got, <-results)
		}
		require.ElementsMatch(t, []string{"first true", "next true", "queued false", "queued false", "urgent true", "late false"}, got)
	})
}
