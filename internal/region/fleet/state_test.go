package fleet_test

import (
	"flag"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/region/fleet"
)

var (
	far   = orb.Point{1, 51}
	pools = []fleet.Pool{pool, {City: "lon", VehicleType: "xl"}, {City: "man", VehicleType: "standard"}, {City: "edi", VehicleType: "standard"}}
)

func (r *rig) pass(d time.Duration) { r.offset.Add(int64(d)) }

func fixAt(at orb.Point, recorded time.Time) fleet.Beat {
	return fleet.Beat{Pool: pool, Driver: "d", Position: fleet.Position{Point: at, Recorded: recorded}, Free: true}
}

func (r *rig) sighting(city string) fleet.Sighting {
	sightings, err := r.Sightings(r.t.Context(), city, "d")
	require.NoError(r.t, err)
	return sightings[0]
}

// offerable lists the pools in which a booking at the centre would get a driver.
func (r *rig) offerable(epoch booking.Epoch) (found []fleet.Pool) {
	for _, p := range pools {
		r.beginRound(p)
		finds, err := r.Claim(r.t.Context(), p, epoch, []fleet.Search{{Booking: "booking", Pickup: centre}})
		require.NoError(r.t, err)
		if finds[0].Driver != "" {
			found = append(found, p)
		}
	}
	return found
}

func TestTheNewestReportStandsInWhateverOrderTheyCome(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	require.NoError(t, flag.Set("rapid.checks", "60"))
	onBoth(t, func(t *testing.T, r *rig) {
		rapid.Check(t, func(t *rapid.T) {
			require.NoError(t, r.redis.FlushAll(t.Context()).Err())
			var (
				reports         []func()
				beats           []fleet.Beat
				newest, lastFix fleet.Beat
			)
			count := rapid.IntRange(1, 7).Draw(t, "reports")
			for i := range count {
				b := fixAt(orb.Point{centre.Lon(), centre.Lat() + float64(i)/1024}, r.now().Add(time.Duration(i-count)*time.Second))
				b.Pool = rapid.SampledFrom(pools).Draw(t, "pool")
				switch kind := rapid.SampledFrom([]string{"fix", "fix", "no fix", "", "nyc"}).Draw(t, "kind"); kind {
				case "fix":
					lastFix = b
				case "no fix":
					b.Point = orb.Point{}
				default: // offline, or in another region
					b.Pool = fleet.Pool{City: kind}
				}
				newest = b
				if b.VehicleType != "" && rapid.Bool().Draw(t, "batched") {
					beats = append(beats, b)
					continue
				}
				reports = append(reports, func() {
					if b.VehicleType != "" {
						r.send(b)
						return
					}
					_, err := r.Learn(t.Context(), fleet.Move{Driver: "d", City: b.City, Time: b.Recorded})
					require.NoError(t, err)
				})
			}
			if len(beats) > 0 {
				reports = append(reports, func() { r.send(rapid.Permutation(beats).Draw(t, "batch")...) })
			}
			for _, report := range rapid.Permutation(reports).Draw(t, "order") {
				report()
			}

			city, err := r.CityOf(t.Context(), "d")
			require.NoError(t, err)
			require.Equal(t, newest.City, city)
			if newest.VehicleType == "" || lastFix.City != newest.City {
				require.Empty(t, r.offerable(0))
				return
			}
			require.InDelta(t, lastFix.Point.Lat(), r.sighting(city).Point.Lat(), 1e-6)
			require.Equal(t, []fleet.Pool{newest.Pool}, r.offerable(0))
		})
	})
}

func TestNodesThatRaceLeaveADriverInOneCity(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		nodes := make([]*fleet.Fleet, len(pools))
		for i := range nodes {
			nodes[i] = fleet.New(r.redis, "region", fleet.DefaultSettings, time.Minute, &wake.Hub{}, r.now)
			go nodes[i].Run(t.Context())
		}
		for round := range 20 {
			r.pass(time.Second)
			var wg sync.WaitGroup
			for i, node := range nodes {
				b := fixAt(centre, r.now().Add(-time.Duration(i)*time.Millisecond))
				b.Pool = pools[(round+i)%len(pools)]
				wg.Go(func() {
					_, err := node.Heartbeat(t.Context(), b)
					assert.NoError(t, err)
				})
			}
			wg.Wait()
			require.Equal(t, []fleet.Pool{pools[round%len(pools)]}, r.offerable(0), "round %d", round)
		}
	})
}

func TestAWrongClockCostsAFewSeconds(t *testing.T) {
	const year = 365 * 24 * time.Hour
	wrong := []time.Duration{0, 3 * time.Second, 20 * time.Second, time.Hour, 100 * year, -4 * time.Second, -20 * time.Second, -time.Hour, -55 * year}
	onBoth(t, func(t *testing.T, r *rig) {
		for _, before := range wrong {
			for _, after := range wrong {
				require.NoError(t, r.redis.FlushAll(t.Context()).Err())
				drive := func(at orb.Point, clock time.Duration) {
					for range 4 {
						r.pass(2 * time.Second)
						r.send(fixAt(at, r.now().Add(clock)))
					}
				}
				drive(far, before)
				drive(centre, after)
				require.Len(t, r.offerable(0), 1, "a clock that was %v out, and then %v", before, after)
			}
		}
	})
}

func TestAFastClockStillOrdersItsReports(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		phone := r.now().Add(time.Hour)
		r.send(fixAt(centre, phone))
		r.pass(time.Second)
		r.send(fixAt(far, phone.Add(-time.Second)))
		require.Equal(t, centre, r.sighting("lon").Point)
		require.NoError(t, r.GoOffline(t.Context(), "man", "d"))
		require.Empty(t, r.send(fixAt(centre, phone.Add(time.Second/2))))
		r.send(fixAt(centre, r.now()))
		require.Len(t, r.offerable(0), 1, "a clock that is put right counts at once")
	})
}

func TestOldFixesAreASignOfLifeAndBringNoOffer(t *testing.T) {
	for name, stamp := range map[string]func(sinceStart time.Duration) time.Duration{
		"one that was fresh, repeated":  func(time.Duration) time.Duration { return 0 },
		"one of a fast clock, repeated": func(time.Duration) time.Duration { return 100 * time.Second },
		"one that was old, repeated":    func(time.Duration) time.Duration { return -time.Hour },
		"a backlog":                     func(d time.Duration) time.Duration { return 2*d - time.Hour },
		"a backlog, newest first":       func(d time.Duration) time.Duration { return -time.Minute - d },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, r *rig) {
				for range 120 {
					r.send(fixAt(centre, r.began.Add(stamp(r.now().Sub(r.began)))))
					r.pass(time.Second)
				}
				require.Equal(t, r.now().Add(-time.Second), r.sighting("lon").Heard)
				require.Empty(t, r.offerable(0))
			})
		})
	}
}

func TestUnknownValuesSpoilNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.send(fixAt(orb.Point{}, time.Time{}))
		require.Equal(t, fleet.Sighting{Heard: r.now()}, r.sighting("lon"))
		good := fixAt(centre, r.now())
		good.Heading = 90
		r.send(good)
		r.pass(time.Second)
		r.send(fixAt(orb.Point{}, r.now()), fixAt(far, time.Unix(0, 0)))
		require.Equal(t, fleet.Sighting{Position: good.Position, Heard: r.now()}, r.sighting("lon"))
		good.Recorded, good.Heading = r.now(), math.NaN()
		r.send(good)
		require.EqualValues(t, 90, r.sighting("lon").Heading)
		require.Len(t, r.offerable(0), 1)
	})
}

func TestACityThatComesBackWaitsForNewHeartbeats(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		b := fixAt(centre, time.Time{})
		b.Epoch = 101
		r.send(b)
		require.Empty(t, r.offerable(301))
		b.Epoch = 301
		r.send(b)
		require.Len(t, r.offerable(301), 1)
	})
}

func TestTheDirectoryRemembersADriverThroughALongShift(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		for range 40 {
			r.pass(10 * time.Second)
			r.beat(pool, "d", centre)
			require.NoError(t, r.Prune(t.Context(), "lon"))
		}
		require.NoError(t, r.GoOffline(t.Context(), "man", "d"))
		require.Empty(t, r.offerable(0))
		require.Equal(t, []string{"lon", ""}, []string{(<-r.Moves()).City, (<-r.Moves()).City})
		require.Empty(t, r.Moves(), "other regions hear of a shift's beginning and end alone")
	})
}

func TestATripsCityFollowsItsDriverAndDoesNotCallThemBack(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.beat(pool, "d", centre)
		r.pass(time.Second)
		away := fleet.Beat{Pool: pools[2], Driver: "d", Position: fleet.Position{Point: far}}
		echo := away
		echo.Pool, echo.OnTrip = pool, true
		r.send(away)
		r.pass(time.Second)
		require.Equal(t, "man", r.send(echo))
		require.Equal(t, fleet.Position{Point: far, Recorded: r.now()}, r.sighting("lon").Position)
		require.NoError(t, r.Release(t.Context(), []fleet.Release{{Pool: pool, Driver: "d", Booking: "trip", Free: true}}))
		require.Empty(t, r.offerable(0))
	})
}

func TestARecordWithNothingAfterItsHeadingIsRead(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		record := fmt.Sprintf("%d %[1]d %v %v 90 standard", r.now().UnixMilli(), centre.Lon(), centre.Lat())
		require.NoError(t, r.redis.HSet(t.Context(), "onecab:region:{lon}:drivers", "d", record).Err())
		require.Equal(t, fleet.Position{Point: centre, Heading: 90, Recorded: r.now()}, r.sighting("lon").Position)
		require.NoError(t, r.Release(t.Context(), []fleet.Release{{Pool: pool, Driver: "d", Free: true}}))
		require.Len(t, r.offerable(101), 1)
	})
}
