package fleet

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/paulmach/orb"
	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
)

var (
	beginRoundScript = script("begin_round.lua")
	takeScript       = script("take.lua")
	releaseScript    = script("release.lua")
)

// searchesPerCall is enough to spread the cost of starting a script, and few enough not to
// hold up heartbeats.
const searchesPerCall = 32

// Pools lists a city's pools that may have free drivers.
func (f *Fleet) Pools(ctx context.Context, city string) ([]Pool, error) {
	types, err := f.redis.SMembers(ctx, f.typesKey(city)).Result()
	pools := make([]Pool, len(types))
	for i, t := range types {
		pools[i] = Pool{city, t}
	}
	return pools, err
}

// BeginRound begins a round of searches: it lets them find the drivers who have come free
// since the last. It returns the pool's Size.
func (f *Fleet) BeginRound(ctx context.Context, pool Pool) (int, error) {
	for {
		results, err := f.run(ctx, beginRoundScript, []call{{Pool: pool, args: []any{driversPerCall}}})
		if err != nil {
			return 0, err
		}
		if counts, err := results[0].Int64Slice(); err != nil {
			return 0, err
		} else if free, joining := counts[0], counts[1]; joining == 0 {
			return int(free), nil
		}
	}
}

// Size counts the drivers of a pool who may be free.
func (f *Fleet) Size(ctx context.Context, pool Pool) (int, error) {
	n, err := f.redis.ZCard(ctx, f.freeKey(pool)).Result()
	return int(n), err
}

// Search asks for a driver for a booking.
type Search struct {
	Booking string
	Pickup  orb.Point
	Passed  []string
}

// Result is how a search ended.
type Result int64

// The results. take.lua returns those that found nobody.
const (
	Claimed      Result = iota
	OutOfReach          // no driver near enough
	CellIsEmpty         // none for any pickup in the same Cell, either
	PoolIsEmpty         // none anywhere
	ClaimedFirst        // the nearest driver is claimed for another booking
)

// Cell is a small square of the map.
type Cell [2]int32

const (
	cellDegrees        = 0.005
	cellDiagonalMeters = 800
)

// CellOf returns the cell that contains a point.
func CellOf(p orb.Point) Cell {
	return Cell{int32(math.Floor(p.Lon() / cellDegrees)), int32(math.Floor(p.Lat() / cellDegrees))}
}

// Find is the outcome of a search. Driver is set for Claimed and ClaimedFirst.
type Find struct {
	Result Result
	Driver string
}

// Claim gives each search, in order, the nearest free driver that is left, and
// claims that driver for its booking. The claim expires by itself. Only a driver whose
// fix was reported under the city's present epoch is found.
func (f *Fleet) Claim(ctx context.Context, pool Pool, epoch booking.Epoch, searches []Search) ([]Find, error) {
	var (
		calls []call
		reach = cmp.Or(f.settings.CityRadius[pool.City], f.settings.SearchRadiusMeters)
	)
	for some := range slices.Chunk(searches, searchesPerCall) {
		args := []any{reach, reach + cellDiagonalMeters, tenureOf(pool.City, epoch)}
		for _, s := range some {
			latitude := max(-MaxLatitude, min(s.Pickup.Lat(), MaxLatitude))
			args = append(args, formatDegrees(s.Pickup.Lon()), formatDegrees(latitude), len(s.Passed))
			for _, driver := range s.Passed {
				args = append(args, driver)
			}
		}
		calls = append(calls, call{Pool: pool, args: args})
	}
	results, err := f.run(ctx, takeScript, calls)
	if err != nil {
		return nil, err
	}
	var taken []any
	for _, result := range results {
		some, _ := result.Slice() // run has returned any error
		taken = append(taken, some...)
	}

	finds, holders := make([]Find, len(searches)), map[int]*redis.StringCmd{}
	p := f.redis.Pipeline()
	for i, result := range taken {
		switch value := result.(type) {
		case int64:
			finds[i].Result = Result(value)
		case string:
			finds[i].Driver = value
			// The holder is read back rather than SET's reply: after a lost reply the
			// client sends SET again, which then finds our own claim in the way.
			key := f.claimKey(pool.City, value)
			p.SetNX(ctx, key, searches[i].Booking, f.settings.Claim)
			holders[i] = p.Get(ctx, key)
		}
	}
	if _, err := p.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	for i, holder := range holders {
		if holder.Val() != searches[i].Booking {
			finds[i].Result = ClaimedFirst
		}
	}
	return finds, nil
}

// TakeOver claims drivers, each for its booking, whatever claims are on them.
func (f *Fleet) TakeOver(ctx context.Context, city string, bookings map[string]string) error {
	p := f.redis.Pipeline()
	for driver, booking := range bookings {
		p.Set(ctx, f.claimKey(city, driver), booking, f.settings.Claim)
	}
	_, err := p.Exec(ctx)
	return err
}

// ClaimLife is how long a claim lasts unless it is released.
func (f *Fleet) ClaimLife() time.Duration { return f.settings.Claim }

// Release names a claim to end.
type Release struct {
	Pool
	Driver, Booking string
	Free            bool // no other booking holds the driver
}

// Release ends those of some claims that are still their bookings'.
func (f *Fleet) Release(ctx context.Context, releases []Release) error {
	var calls []call
	for _, group := range groupBy(releases, func(r Release) Pool { return r.Pool }) {
		c := call{Pool: group[0].Pool}
		for _, r := range group {
			c.moreKeys, c.args = append(c.moreKeys, f.claimKey(r.City, r.Driver)), append(c.args, r.Driver, r.Booking, r.Free)
		}
		calls = append(calls, c)
	}
	results, err := f.run(ctx, releaseScript, calls)
	for i, result := range results {
		if freed, _ := result.Int(); freed > 0 {
			f.hub.Notify(wake.Free(calls[i].City))
		}
	}
	return err
}
