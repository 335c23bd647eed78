package sim

import (
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
)

const (
	schedulesVariable = "ONECAB_SIM_SCHEDULES"
	seedVariable      = "ONECAB_SIM_SEED"
	skipVariable      = "ONECAB_SIM_SKIP"
	failuresVariable  = "ONECAB_SIM_FAILURES"
)

// defaultSchedules allows for the race detector, which makes each ten times slower.
func defaultSchedules() uint64 {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 150
	}
	return 1000
}

// situations must each arise in one schedule in two hundred, or passing proves little.
var situations = []string{
	booking.ForkRule.String(), booking.RiderRule.String(), booking.DriverRule.String(), "verdict for an operator",
	"handover", "lapsed freeze", "failover", "fenced at once", "fenced write", "one-way cut", "crash", "fetch of everything",
	"relay", "fetch broken off", "booking in doubt", "booking that yields",
	"restore", "region lost for good", "region lost in mid-fetch", "write lost with its region", "stale claim taken over", "resumed ride", "cab under P4", "cab while cut off",
	"batch of several", "batch committed twice", "lost reply", "replayed key",
	"payment in a split brain", "payment step cut off before its record", "call that lands late", "500 after acting",
	"replayed payment", "key mismatch", "lapsed hold", "charge with no hold", "captured fee",
}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func TestSchedules(t *testing.T) {
	if seed, ok := setting(t, seedVariable); ok {
		result := play(seed, &strings.Builder{})
		t.Logf("the story of seed %d:\n%s", seed, result.story)
		require.Empty(t, result.violation)
		return
	}
	schedules, ok := setting(t, schedulesVariable)
	if !ok {
		schedules = defaultSchedules()
	}
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the live heap is tiny

	var (
		began           = time.Now()
		seeds, failures atomic.Uint64
		workers         sync.WaitGroup
		mu              sync.Mutex
		reached         = map[string]uint64{}
	)
	skipped, _ := setting(t, skipVariable)
	seeds.Store(skipped)
	maxFailures, _ := setting(t, failuresVariable)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := seeds.Add(1); seed <= skipped+schedules && failures.Load() < max(maxFailures, 1); seed = seeds.Add(1) {
				result := play(seed, nil)
				if result.violation != "" {
					failures.Add(1)
					t.Errorf("%s\nreplay: %s=%d go test -v -run TestSchedules ./internal/lab/sim", result.violation, seedVariable, seed)
				}
				mu.Lock()
				for situation := range result.reached {
					reached[situation]++
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if t.Failed() {
		return
	}
	t.Logf("%d schedules, %.0f a second", schedules, float64(schedules)/time.Since(began).Seconds())
	for _, situation := range situations {
		t.Logf("%8d reached: %s", reached[situation], situation)
		assert.GreaterOrEqual(t, reached[situation], schedules/200, "too few schedules reach: %s", situation)
	}
}

func TestASeedDecidesEverything(t *testing.T) {
	const seeds = 10
	stories := map[string]bool{}
	for seed := range uint64(seeds) {
		told, again := play(seed, &strings.Builder{}), play(seed, &strings.Builder{})
		require.Equal(t, told.story.String(), again.story.String(), "seed %d", seed)
		require.Equal(t, told.reached, play(seed, nil).reached, "telling the story of seed %d changes it", seed)
		stories[told.story.String()] = true
	}
	assert.Len(t, stories, seeds)
}

func setting(t *testing.T, variable string) (value uint64, set bool) {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return 0, false
	}
	value, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, variable)
	return value, true
}
