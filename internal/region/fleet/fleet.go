// Package fleet keeps in Redis what may be lost: where drivers are, which of them
// are free, and the claims on them. It only proposes; PostgreSQL decides.
package fleet

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/wake"
)

// Settings tune the search for drivers.
type Settings struct {
	SearchRadiusMeters float64       `mapstructure:"search_radius_meters"`
	HeartbeatTimeout   time.Duration `mapstructure:"heartbeat_timeout"` // after which a fix brings no offers
	Claim              time.Duration `mapstructure:"claim"`             // how long a claim lasts unless it is released
	// CityRadius replaces SearchRadiusMeters in some cities.
	CityRadius map[string]float64 `mapstructure:"-"`
}

// DefaultSettings suit a dense city.
var DefaultSettings = Settings{SearchRadiusMeters: 5000, HeartbeatTimeout: 30 * time.Second, Claim: 30 * time.Second}

// MaxLatitude is as far from the equator as Redis can index, rounded down.
const MaxLatitude = 85.05

// Fleet is a region's drivers.
type Fleet struct {
	redis     redis.UniversalClient
	region    string
	prefix    string
	settings  Settings
	retention time.Duration // how long a silent driver's record is kept
	hub       *wake.Hub
	now       func() time.Time

	submissions *batch.Queue[*submission]
	moves       chan Move
}

// New returns a fleet. silence is the longest that any deadline lets a driver go unheard;
// records are kept for twice that. Call Run next.
func New(client redis.UniversalClient, region string, settings Settings, silence time.Duration, hub *wake.Hub, now func() time.Time) *Fleet {
	f := &Fleet{
		redis: client, region: region, prefix: prefixOf(region), settings: settings,
		retention: 2 * max(silence, settings.HeartbeatTimeout), hub: hub, now: now, moves: make(chan Move, maxMoves),
	}
	f.submissions = batch.New(batch.Limits{Batch: 1024, Normal: 4096}, f.store)
	return f
}

// Run stores heartbeats until ctx ends.
func (f *Fleet) Run(ctx context.Context) { f.submissions.Run(ctx) }

// freshAfter is the time before which a fix brings no offer.
func (f *Fleet) freshAfter() time.Time { return f.now().Add(-f.settings.HeartbeatTimeout) }

func prefixOf(region string) string { return "onecab:" + region + ":" }

// A city's keys share a hash tag, so that a script may use them together.
func (f *Fleet) key(city, name string) string { return f.prefix + "{" + city + "}:" + name }

func (f *Fleet) driversKey(city string) string       { return f.key(city, "drivers") }
func (f *Fleet) typesKey(city string) string         { return f.key(city, "types") }
func (f *Fleet) freeKey(p Pool) string               { return f.key(p.City, "free:"+p.VehicleType) }
func (f *Fleet) claimKey(city, driver string) string { return f.key(city, "claim:"+driver) }

// Pool is the drivers of one vehicle type in one city.
type Pool struct{ City, VehicleType string }

//go:embed *.lua
var scripts embed.FS

// script loads a Lua file behind the prelude that all of them share.
func script(name string) *redis.Script {
	prelude, err1 := scripts.ReadFile("prelude.lua")
	body, err2 := scripts.ReadFile(name)
	if err := errors.Join(err1, err2); err != nil {
		panic(err)
	}
	return redis.NewScript(string(prelude) + string(body))
}

// call is one run of a script on a pool.
type call struct {
	Pool
	moreKeys []string
	args     []any
}

// driversPerCall keeps a script within the 8,000 values that Lua can unpack, and
// Redis, which runs one at a time, responsive.
const driversPerCall = 500

// groupBy groups items by a key, with at most driversPerCall in a group.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	filling := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		i, ok := filling[key]
		if !ok || len(groups[i]) == driversPerCall {
			i, groups = len(groups), append(groups, nil)
			filling[key] = i
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// run sends calls in one round trip, and returns the first of their errors. Redis
// runs those of a city in order.
func (f *Fleet) run(ctx context.Context, s *redis.Script, calls []call) ([]*redis.Cmd, error) {
	freshAfter := f.freshAfter().UnixMilli()
	results := make([]*redis.Cmd, len(calls))
	// Redis forgets scripts when it restarts, so the second pass sends this one whole.
	for _, eval := range []func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd{s.EvalSha, s.Eval} {
		p := f.redis.Pipeline()
		for i, c := range calls {
			if results[i] == nil || redis.HasErrorPrefix(results[i].Err(), "NOSCRIPT") {
				keys := append([]string{f.driversKey(c.City), f.typesKey(c.City), f.freeKey(c.Pool), f.key(c.City, "joining:"+c.VehicleType)}, c.moreKeys...)
				results[i] = eval(ctx, p, keys, append([]any{c.VehicleType, freshAfter, f.retention.Milliseconds()}, c.args...)...)
			}
		}
		if _, err := p.Exec(ctx); err == nil {
			break
		}
	}
	for _, result := range results {
		if err := result.Err(); err != nil {
			return results, err
		}
	}
	return results, nil
}

// CompleteSince returns, for each city that Redis answers for, the time since which no record
// has been lost. If Redis has lost the city's data, that time becomes ifLost. It is stored
// with each city's records, as a Cluster loses one server at a time.
func (f *Fleet) CompleteSince(ctx context.Context, cities []string, ifLost time.Time) map[string]time.Time {
	p, reads := f.redis.Pipeline(), map[string]*redis.StringCmd{}
	for _, city := range cities {
		p.SetNX(ctx, f.key(city, "since"), ifLost.UnixMilli(), 0)
		reads[city] = p.Get(ctx, f.key(city, "since"))
	}
	_, _ = p.Exec(ctx) // each read has its own error
	since := map[string]time.Time{}
	for city, read := range reads {
		if millis, err := read.Int64(); err == nil {
			since[city] = time.UnixMilli(millis)
		}
	}
	return since
}
