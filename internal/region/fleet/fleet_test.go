package fleet_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/geo"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

var (
	pool   = fleet.Pool{City: "lon", VehicleType: "standard"}
	centre = orb.Point{-0.128, 51.507}
)

type rig struct {
	*fleet.Fleet
	t      *testing.T
	redis  *redis.Client
	began  time.Time
	offset atomic.Int64 // the clock moves only by this
}

func (r *rig) now() time.Time { return r.began.Add(time.Duration(r.offset.Load())) }

// onBoth runs a test on real Redis, and on the stand-in that dev falls back to.
func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	for name, url := range map[string]string{"redis": testdb.Redis(t), "miniredis": "redis://" + miniredis.RunT(t).Addr()} {
		t.Run(name, func(t *testing.T) {
			options, err := redis.ParseURL(url)
			require.NoError(t, err)
			r := &rig{t: t, redis: redis.NewClient(options), began: time.UnixMilli(1.8e12)}
			t.Cleanup(func() { _ = r.redis.Close() })
			r.Fleet = fleet.New(r.redis, "region", fleet.DefaultSettings, time.Minute, &wake.Hub{}, r.now)
			go r.Run(t.Context())
			test(t, r)
		})
	}
}

func (r *rig) beat(p fleet.Pool, driver string, at orb.Point) {
	r.send(fleet.Beat{Pool: p, Driver: driver, Position: fleet.Position{Point: at, Recorded: r.now()}, Free: true})
}

// send returns the city that the last heartbeat's driver is now in.
func (r *rig) send(beats ...fleet.Beat) string {
	cities, err := r.Heartbeat(r.t.Context(), beats...)
	require.NoError(r.t, err)
	return cities[len(cities)-1]
}

func (r *rig) beginRound(p fleet.Pool) {
	_, err := r.BeginRound(r.t.Context(), p)
	require.NoError(r.t, err)
}

func (r *rig) claim(booking string) fleet.Find {
	r.beginRound(pool)
	finds, err := r.Claim(r.t.Context(), pool, 0, []fleet.Search{{Booking: booking, Pickup: centre}})
	require.NoError(r.t, err)
	return finds[0]
}

func TestTheWideningSearchFindsTheNearestInTurn(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "25"))
	onBoth(t, func(t *testing.T, r *rig) {
		rapid.Check(t, func(t *rapid.T) {
			require.NoError(t, r.redis.FlushAll(t.Context()).Err())
			// Distances 40 m apart, and off the radius: Redis is not exact to the metre.
			steps := rapid.SliceOfNDistinct(rapid.IntRange(0, 170), 1, 25, rapid.ID).Draw(t, "steps")
			var passed, want []string
			for _, step := range slices.Sorted(slices.Values(steps)) {
				driver, metres := fmt.Sprint(step), float64(step*40+20)
				r.beat(pool, driver, geo.PointAtBearingAndDistance(centre, rapid.Float64Range(0, 360).Draw(t, "bearing"), metres))
				if rapid.Bool().Draw(t, "passed") {
					passed = append(passed, driver)
				} else if metres < fleet.DefaultSettings.SearchRadiusMeters {
					want = append(want, driver)
				}
			}
			searches := make([]fleet.Search, len(want)+1)
			for i := range searches {
				searches[i] = fleet.Search{Booking: fmt.Sprint(i), Pickup: centre, Passed: passed}
			}
			r.beginRound(pool)
			r.beat(pool, "too late for this round", centre)
			finds, err := r.Claim(t.Context(), pool, 0, searches)
			require.NoError(t, err)
			for i, driver := range append(want, "nobody") {
				require.Equal(t, driver, cmp.Or(finds[i].Driver, "nobody"))
			}
		})
	})
}

func TestAClaimBelongsToItsBooking(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		release := func(booking string) {
			require.NoError(t, r.Release(t.Context(), []fleet.Release{{Pool: pool, Driver: "d", Booking: booking, Free: true}}))
		}
		r.beat(pool, "d", centre)
		require.Equal(t, fleet.Find{Result: fleet.Claimed, Driver: "d"}, r.claim("first"))
		r.beat(pool, "d", centre)
		require.Equal(t, fleet.Claimed, r.claim("first").Result, "its own claim is no obstacle")
		r.beat(pool, "d", centre)
		require.Equal(t, fleet.ClaimedFirst, r.claim("second").Result)
		release("second")
		require.Equal(t, fleet.PoolIsEmpty, r.claim("second").Result, "only the holder releases")
		release("first")
		require.Equal(t, fleet.Claimed, r.claim("second").Result)
	})
}

func TestDriversWhoAreGoneAreNotFoundAndAreForgotten(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		ctx := t.Context()
		r.beat(pool, "silent", centre)
		r.beat(pool, "silent and far", orb.Point{1, 51})
		r.offset.Add(int64(31 * time.Second))
		r.beat(pool, "offline", centre)
		require.NoError(t, r.GoOffline(ctx, "lon", "offline"))
		r.beat(pool, "changed cars", centre)
		r.beat(fleet.Pool{City: "lon", VehicleType: "xl"}, "changed cars", centre)
		require.Equal(t, fleet.CellIsEmpty, r.claim("booking").Result)
		online, _, err := r.Sample(ctx, "lon", 10)
		require.NoError(t, err)
		require.Equal(t, []string{"changed cars"}, online)

		r.beginRound(fleet.Pool{City: "lon", VehicleType: "xl"})
		r.offset.Add(int64(3 * time.Minute))
		require.NoError(t, r.Prune(ctx, "lon"))
		require.Empty(t, r.redis.Keys(ctx, "*").Val())
	})
}

func TestADriverIsIndexedWhereRedisWouldPutThem(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "200"))
	onBoth(t, func(t *testing.T, r *rig) {
		rapid.Check(t, func(t *rapid.T) {
			at := orb.Point{rapid.Float64Range(-180, 180).Draw(t, "longitude"), rapid.Float64Range(-fleet.MaxLatitude, fleet.MaxLatitude).Draw(t, "latitude")}
			if at == (orb.Point{}) {
				t.Skip("that is no fix")
			}
			r.beat(pool, "d", at)
			r.beginRound(pool)
			indexed, err := r.redis.GeoPos(t.Context(), "onecab:region:{lon}:free:standard", "d").Result()
			require.NoError(t, err)
			require.Less(t, geo.DistanceHaversine(at, orb.Point{indexed[0].Longitude, indexed[0].Latitude}), 1.0)
		})
	})
}

func TestWhoeverComesFreeWaitsForTheNextRound(t *testing.T) {
	for name, leave := range map[string]func(*rig){
		"offline":        func(r *rig) { require.NoError(r.t, r.GoOffline(r.t.Context(), "lon", "d")) },
		"silent":         func(r *rig) { r.offset.Add(int64(time.Minute)) },
		"in another car": func(r *rig) { r.beat(fleet.Pool{City: "lon", VehicleType: "substandard"}, "d", centre) },
		"claimed":        func(*rig) {},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, r *rig) {
				r.beat(pool, "d", centre)
				leave(r)
				r.claim("first")
				require.NoError(t, r.Release(t.Context(), []fleet.Release{{Pool: pool, Driver: "d", Booking: "first", Free: true}}))
				r.beat(pool, "d", centre)
				r.beat(pool, "d", centre)
				size, err := r.Size(t.Context(), pool)
				require.NoError(t, err)
				require.Zero(t, size)
				require.Equal(t, fleet.Claimed, r.claim("second").Result)
			})
		})
	}
}
