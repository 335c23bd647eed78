package fleet

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paulmach/orb"
	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/batch"
)

var (
	beatScript         = script("beat.lua")
	offlineScript      = script("offline.lua")
	pruneFreeScript    = script("prune_free.lua")
	pruneDriversScript = script("prune_drivers.lua")
)

// earliestMillis, in 2001, gives the time of a phone with an unset clock the 13 digits
// that beat.lua expects.
const earliestMillis = 1e12

// Position is where a driver was.
type Position struct {
	Point    orb.Point
	Heading  float64
	Recorded time.Time
}

// Beat is one heartbeat.
type Beat struct {
	Pool
	Driver string
	Position
	Free bool // no booking holds the driver
}

// packedBeat is a Beat as beat.lua takes it. Redis has one thread and limits the rate,
// so all that can be is worked out here, and outside the queue that feeds it.
type packedBeat struct {
	Pool
	driver, record, score string
}

// Heartbeat stores heartbeats. A position never replaces a later one.
func (f *Fleet) Heartbeat(ctx context.Context, beats ...Beat) error {
	packed, heard := make([]packedBeat, len(beats)), f.now().UnixMilli()
	for i, b := range beats {
		record := fmt.Sprintf("%d %d %s %s %s %s",
			heard, max(earliestMillis, b.Recorded.UnixMilli()), short(b.Point.Lon()), short(b.Point.Lat()), short(b.Heading), b.VehicleType)
		if packed[i] = (packedBeat{b.Pool, b.Driver, record, ""}); b.Free {
			packed[i].score = strconv.FormatUint(geoScore(b.Point), 10)
		}
	}
	return f.beats.Do(ctx, batch.Normal, packed)
}

func (f *Fleet) storeBeats(ctx context.Context, batches [][]packedBeat) error {
	calls := callsByPool(slices.Concat(batches...), func(b packedBeat) Pool { return b.Pool }, func(c *call, b packedBeat) {
		c.args = append(c.args, b.driver, b.record, b.score)
	})
	return f.runFreeing(ctx, beatScript, calls)
}

// short rounds to about a centimetre. Unrounded, a tiny number would be sent as
// hundreds of digits, which Redis refuses along with the rest of its batch.
func short(degrees float64) string {
	return strconv.FormatFloat(math.Round(degrees*1e7)/1e7, 'f', -1, 64)
}

// GoOffline stops offers to a driver until the next heartbeat.
func (f *Fleet) GoOffline(ctx context.Context, city, driver string) error {
	_, err := f.run(ctx, offlineScript, []call{{Pool: Pool{City: city}, args: []any{driver}}})
	return err
}

// Sighting is a driver's last heartbeat. It is zero if there is no record of one.
type Sighting struct {
	Position
	Heard   time.Time
	offline bool
}

// Sightings reads the last heartbeat of each of some drivers in a city.
func (f *Fleet) Sightings(ctx context.Context, city string, drivers ...string) ([]Sighting, error) {
	records, err := f.redis.HMGet(ctx, f.driversKey(city), drivers...).Result()
	if err != nil {
		return nil, err
	}
	sightings := make([]Sighting, len(records))
	for i, record := range records {
		if text, ok := record.(string); ok {
			if sightings[i], err = parseRecord(text); err != nil {
				return nil, err
			}
		}
	}
	return sightings, nil
}

func parseRecord(text string) (s Sighting, err error) {
	var heard, recorded int64
	if _, err := fmt.Sscan(text, &heard, &recorded, &s.Point[0], &s.Point[1], &s.Heading); err != nil {
		return s, fmt.Errorf("read a driver's record: %w", err)
	}
	s.Heard, s.Recorded, s.offline = time.UnixMilli(heard), time.UnixMilli(recorded), strings.HasSuffix(text, "!")
	return s, nil
}

// Sample returns up to n of a city's drivers who are online, the same ones each time.
func (f *Fleet) Sample(ctx context.Context, city string, n int) (drivers []string, sightings []Sighting, err error) {
	freshAfter := f.now().Add(-f.settings.HeartbeatTimeout)
	const mostPages = 20
	for page, cursor := 0, uint64(0); page == 0 || cursor != 0 && page < mostPages && len(drivers) < n; page++ {
		var pairs []string
		if pairs, cursor, err = f.redis.HScan(ctx, f.driversKey(city), cursor, "", int64(n)).Result(); err != nil {
			return nil, nil, err
		}
		for pair := range slices.Chunk(pairs, 2) {
			if s, err := parseRecord(pair[1]); err == nil && !s.offline && s.Heard.After(freshAfter) && len(drivers) < n {
				drivers, sightings = append(drivers, pair[0]), append(sightings, s)
			}
		}
	}
	return drivers, sightings, nil
}

// Prune drops a city's drivers who have stopped sending heartbeats.
func (f *Fleet) Prune(ctx context.Context, city string) error {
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
