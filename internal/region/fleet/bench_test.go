package fleet_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/paulmach/orb"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

// BenchmarkHeartbeats also reports the processor time of Redis, whose one thread
// limits a city's rate.
func BenchmarkHeartbeats(b *testing.B) {
	const drivers, perCall = 50_000, 500
	options, err := redis.ParseURL(testdb.Redis(b))
	require.NoError(b, err)
	client := redis.NewClient(options)
	b.Cleanup(func() { _ = client.Close() })
	f := fleet.New(client, "region", fleet.DefaultSettings, 10*time.Minute, &wake.Hub{}, time.Now)
	go f.Run(b.Context())

	random, sent := rand.New(rand.NewPCG(1, 1)), 0
	call := func() {
		beats := make([]fleet.Beat, perCall)
		for i := range beats {
			at := orb.Point{centre.Lon() + random.Float64()/5, centre.Lat() + random.Float64()/5}
			beats[i] = fleet.Beat{Pool: pool, Driver: strconv.Itoa(sent % drivers), Position: fleet.Position{Point: at, Recorded: time.Now()}, Free: true}
			sent++
		}
		_, err := f.Heartbeat(b.Context(), beats...)
		require.NoError(b, err)
	}
	redisSeconds := func() (sum float64) {
		info := client.InfoMap(b.Context(), "cpu")
		for _, item := range []string{"used_cpu_user", "used_cpu_sys"} {
			seconds, err := strconv.ParseFloat(info.Item("CPU", item), 64)
			require.NoError(b, err)
			sum += seconds
		}
		return sum
	}
	for sent < drivers {
		call()
	}
	_, err = f.BeginRound(b.Context(), pool)
	require.NoError(b, err)
	before := redisSeconds()
	for b.Loop() {
		call()
	}
	b.ReportMetric((redisSeconds()-before)*1e6/float64(sent-drivers), "redis-µs/heartbeat")
}
