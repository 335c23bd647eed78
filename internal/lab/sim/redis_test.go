package sim

import (
	"context"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/region/fleet"
)

const claimLife = 3 * second

// redis is a region's dispatch.Fleet. It has no map: every driver is near every pickup,
// in every city and region at once, and the ledger must cope.
type redis struct {
	*world
	region *region
	heard  map[string]time.Time
	since  time.Time
	claims map[claimKey]claim
}

type claimKey struct{ city, driver string }

type claim struct {
	booking string
	until   time.Duration
}

func newRedis(r *region) *redis {
	f := &redis{world: r.w, region: r}
	f.flush()
	return f
}

func (f *redis) flush() {
	f.heard, f.since, f.claims = map[string]time.Time{}, time.Time{}, map[claimKey]claim{}
}

func (f *redis) Pools(ctx context.Context, city string) ([]fleet.Pool, error) {
	pools := []fleet.Pool{{City: city, VehicleType: "cab"}, {City: city, VehicleType: "van"}}
	if f.probeRider != "" {
		pools = append(pools, fleet.Pool{City: city, VehicleType: probeVehicle})
	}
	return pools, f.roundTrip(ctx)
}

func (f *redis) driversIn(pool fleet.Pool) []string {
	if pool.VehicleType == probeVehicle {
		return []string{probeDriver(f.probeRider)}
	}
	return drivers
}

func (f *redis) isClaimed(city, driver string) bool {
	return f.claims[claimKey{city, driver}].until > f.now
}

func (f *redis) BeginRound(ctx context.Context, pool fleet.Pool) (int, error) {
	return f.Size(ctx, pool)
}

func (f *redis) Size(_ context.Context, pool fleet.Pool) (free int, _ error) {
	for _, driver := range f.driversIn(pool) {
		if !f.isClaimed(pool.City, driver) {
			free++
		}
	}
	return free, nil
}

func (f *redis) Claim(ctx context.Context, pool fleet.Pool, _ booking.Epoch, searches []fleet.Search) ([]fleet.Find, error) {
	finds := make([]fleet.Find, len(searches))
	for i, s := range searches {
		listsClaimed := f.oneIn(8) // as after a heartbeat that raced with the claim
		near := slices.DeleteFunc(slices.Clone(f.driversIn(pool)), func(driver string) bool {
			return slices.Contains(s.Passed, driver) || f.isClaimed(pool.City, driver) && !listsClaimed
		})
		if len(near) == 0 {
			finds[i].Result = fleet.OutOfReach
		} else if finds[i].Driver = pick(f.loop, near); f.isClaimed(pool.City, finds[i].Driver) {
			finds[i].Result = fleet.ClaimedFirst
		} else {
			f.claims[claimKey{pool.City, finds[i].Driver}] = claim{s.Booking, f.now + claimLife}
		}
	}
	return finds, f.roundTrip(ctx)
}

func (f *redis) TakeOver(ctx context.Context, city string, bookings map[string]string) error {
	for driver, id := range bookings {
		f.reached["stale claim taken over"]++
		f.claims[claimKey{city, driver}] = claim{id, f.now + claimLife}
	}
	return f.roundTrip(ctx)
}

func (f *redis) Release(ctx context.Context, releases []fleet.Release) error {
	for _, r := range releases {
		switch key := (claimKey{r.City, r.Driver}); {
		case f.claims[key].booking != r.Booking:
		case r.Free:
			delete(f.claims, key)
			for _, n := range f.region.nodes {
				n.hub.NotifyHere(wake.Free(r.City))
			}
		default: // a busy driver is listed again at the next heartbeat
			f.claims[key] = claim{until: f.now + second}
		}
	}
	return f.roundTrip(ctx)
}

func (*redis) ClaimLife() time.Duration { return claimLife }

func (f *redis) Sightings(ctx context.Context, _ string, drivers ...string) ([]fleet.Sighting, error) {
	sightings := make([]fleet.Sighting, len(drivers))
	for i, driver := range drivers {
		sightings[i] = fleet.Sighting{Heard: f.heard[driver], Left: f.stormy && f.oneIn(30)}
	}
	return sightings, f.roundTrip(ctx)
}

func (f *redis) CompleteSince(_ context.Context, cities []string, ifLost time.Time) map[string]time.Time {
	if f.since.IsZero() {
		f.since = ifLost
	}
	since := make(map[string]time.Time, len(cities))
	for _, city := range cities {
		since[city] = f.since
	}
	return since
}

func (*redis) Prune(context.Context, ...string) error { return nil }
