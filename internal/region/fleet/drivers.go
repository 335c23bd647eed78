package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paulmach/orb"
	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/core/booking"
)

var (
	pruneFreeScript    = script("prune_free.lua")
	pruneDriversScript = script("prune_drivers.lua")
)

// Position is where a driver was.
type Position struct {
	Point    orb.Point
	Heading  float64
	Recorded time.Time
}

// Beat is one heartbeat.
type Beat struct {
	Pool
	Epoch  booking.Epoch // of the city's tenure
	Driver string
	// Position is as the phone has it. What it does not know is the zero Point, a
	// Heading of NaN or the zero time.
	Position
	Free   bool // no booking holds the driver
	OnTrip bool // a booking of this city holds the driver, and tracks them even outside it
	// Sought says that another city is making the driver an offer. That city has missed the
	// driver's move, so the move is announced again.
	Sought bool
}

// Heartbeat stores heartbeats. For each it returns the city that its driver is now
// in, which for a late one may be another, or "" if the driver is offline.
func (f *Fleet) Heartbeat(ctx context.Context, beats ...Beat) (cities []string, err error) {
	reports, heard := make([]report, len(beats)), microsOf(f.now())
	for i, b := range beats {
		reports[i] = report{Beat: b, heard: heard}
	}
	return f.submit(ctx, reports)
}

// GoOffline stops offers to a driver, in any city, until a later heartbeat.
func (f *Fleet) GoOffline(ctx context.Context, city, driver string) error {
	now := f.now()
	f.noteMove(Move{Driver: driver, Time: now})
	_, err := f.submit(ctx, []report{{Beat: Beat{Pool: Pool{City: city}, Driver: driver}, heard: microsOf(now), departure: &presence{asOf: microsOf(now)}}})
	return err
}

func (f *Fleet) submit(ctx context.Context, reports []report) (cities []string, err error) {
	s := &submission{reports: reports}
	if err := f.submissions.Do(ctx, batch.Normal, s); err != nil {
		return nil, err
	}
	cities = make([]string, len(reports))
	for i, u := range s.updates {
		cities[i] = u.next.city
	}
	return cities, nil
}

// CityOf returns the city that a driver is in, or "" if they are offline or unknown.
func (f *Fleet) CityOf(ctx context.Context, driver string) (string, error) {
	entry := &slot{city: directoryShard(hashOf(driver)), driver: driver}
	f.read(ctx, []*slot{entry})
	return entry.state.city, entry.err
}

// Sighting is what a city last heard of a driver. It is zero if there is no record.
type Sighting struct {
	// Position is zero if the driver has had no fix. Its time is by the region's clock.
	Position
	Heard time.Time
	Left  bool // the driver has gone offline, or to another city
}

func (s *state) sighting() (seen Sighting) {
	if s.heard != 0 {
		seen.Heard, seen.Left = time.UnixMicro(int64(s.heard)), s.vehicle == ""
	}
	if s.fixedAt != 0 {
		seen.Position = Position{s.point, s.heading, time.UnixMicro(int64(s.fixedAt))}
	}
	return seen
}

// Sightings reads what a city last heard of each of some drivers.
func (f *Fleet) Sightings(ctx context.Context, city string, drivers ...string) ([]Sighting, error) {
	slots := make([]*slot, len(drivers))
	for i, driver := range drivers {
		slots[i] = &slot{city: city, driver: driver}
	}
	f.read(ctx, slots)
	sightings := make([]Sighting, len(slots))
	for i, s := range slots {
		if s.err != nil {
			return nil, s.err
		}
		sightings[i] = s.state.sighting()
	}
	return sightings, nil
}

// Sample returns up to n of a city's drivers who are online, the same ones each time.
func (f *Fleet) Sample(ctx context.Context, city string, n int) (drivers []string, sightings []Sighting, err error) {
	freshAfter := microsOf(f.freshAfter())
	const mostPages = 20
	for page, cursor := 0, uint64(0); page == 0 || cursor != 0 && page < mostPages && len(drivers) < n; page++ {
		var pairs []string
		if pairs, cursor, err = f.redis.HScan(ctx, f.driversKey(city), cursor, "", int64(n)).Result(); err != nil {
			return nil, nil, err
		}
		for pair := range slices.Chunk(pairs, 2) {
			if s := parseRecord(pair[1]); s.vehicle != "" && s.fixedAt > freshAfter && len(drivers) < n {
				drivers, sightings = append(drivers, pair[0]), append(sightings, s.sighting())
			}
		}
	}
	return drivers, sightings, nil
}

// Prune drops the drivers who have stopped sending heartbeats, from some cities
// and from the directory.
func (f *Fleet) Prune(ctx context.Context, cities ...string) (err error) {
	for _, city := range cities {
		err = cmp.Or(err, f.pruneCity(ctx, city))
	}
	for n := range uint32(directoryShards) {
		err = cmp.Or(err, f.scan(ctx, pruneDriversScript, Pool{City: directoryShard(n)}))
	}
	return err
}

func (f *Fleet) pruneCity(ctx context.Context, city string) error {
	pools, err := f.Pools(ctx, city)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		if err := f.scan(ctx, pruneFreeScript, pool); err != nil {
			return err
		}
	}
	return f.scan(ctx, pruneDriversScript, Pool{City: city})
}

func (f *Fleet) scan(ctx context.Context, s *redis.Script, pool Pool) error {
	for cursor := any("0"); ; {
		results, err := f.run(ctx, s, []call{{Pool: pool, args: []any{cursor}}})
		if err != nil {
			return err
		}
		if cursor = results[0].Val(); cursor == "0" {
			return nil
		}
	}
}
