// Package fleet keeps in Redis what may be lost: where drivers are, which of them
// are free, and the claims on them. It only proposes; PostgreSQL decides.
package fleet

import (
	"context"
	"embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/batch"
	"github.com/onecab/onecab/internal/wake"
)

// Settings tune the search for drivers.
type Settings struct {
	SearchRadiusMeters float64       `mapstructure:"search_radius_meters"`
	HeartbeatTimeout   time.Duration `mapstructure:"heartbeat_timeout"` // after which a driver gets no offers
	Claim              time.Duration `mapstructure:"claim"`             // how long a claim outlives a dead matcher
	// CityRadius replaces SearchRadiusMeters in some cities.
	CityRadius map[string]float64 `mapstructure:"-"`
}

// DefaultSettings suit a dense city.
var DefaultSettings = Settings{SearchRadiusMeters: 5000, HeartbeatTimeout: 30 * time.Second, Claim: 30 * time.Second}

// MaxLatitude is as far from the equator as Redis can index, rounded down.
const MaxLatitude = 85.05

// Fleet is a region's drivers.
type Fleet struct {
	redis    redis.UniversalClient
	prefix   string
	settings Settings
	memory   time.Duration // how long a silent driver's record is kept
	hub      *wake.Hub
	now      func() time.Time
	beats    *batch.Queue[[]packedBeat]
}

// New returns a fleet that remembers a driver for at least as long as silence
// may matter. Call Run next.
func New(client redis.UniversalClient, region string, settings Settings, silence time.Duration, hub *wake.Hub, now func() time.Time) *Fleet {
	f := &Fleet{
		redis: client, prefix: "onecab:" + region + ":", settings: settings,
		memory: 2 * max(silence, settings.HeartbeatTimeout), hub: hub, now: now,
	}
	f.beats = batch.New(batch.Limits{Batch: 1024, Normal: 4096}, batch.Whole(f.storeBeats))
	return f
}

// Run stores heartbeats until ctx ends.
func (f *Fleet) Run(ctx context.Context) { f.beats.Run(ctx) }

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

// callsByPool gathers items, each about one driver, into as few calls as may be.
func callsByPool[T any](items []T, poolOf func(T) Pool, add func(*call, T)) (calls []call) {
	type filling struct{ index, drivers int }
	last := map[Pool]filling{}
	for _, item := range items {
		pool := poolOf(item)
		at := last[pool]
		if at.drivers%driversPerCall == 0 {
			at.index, calls = len(calls), append(calls, call{Pool: pool})
		}
		at.drivers++
		last[pool] = at
		add(&calls[at.index], item)
	}
	return calls
}

// run sends calls in one round trip. Redis runs those of a city in order.
func (f *Fleet) run(ctx context.Context, s *redis.Script, calls []call) ([]*redis.Cmd, error) {
	freshAfter := f.now().Add(-f.settings.HeartbeatTimeout).UnixMilli()
	results := make([]*redis.Cmd, len(calls))
	send := func(eval func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) error {
		_, err := f.redis.Pipelined(ctx, func(p redis.Pipeliner) error {
			for i, c := range calls {
				keys := append([]string{f.driversKey(c.City), f.typesKey(c.City), f.freeKey(c.Pool), f.key(c.City, "joining:"+c.VehicleType)}, c.moreKeys...)
				results[i] = eval(ctx, p, keys, append([]any{c.VehicleType, freshAfter, f.memory.Milliseconds()}, c.args...)...)
			}
			return nil
		})
		return err
	}
	err := send(s.EvalSha)
	if redis.HasErrorPrefix(err, "NOSCRIPT") { // Redis forgets scripts when it restarts
		err = send(s.Eval)
	}
	return results, err
}

// runFreeing runs a script that returns how many drivers it made free.
func (f *Fleet) runFreeing(ctx context.Context, s *redis.Script, calls []call) error {
	results, err := f.run(ctx, s, calls)
	for i, result := range results {
		if freed, _ := result.Int(); freed > 0 {
			f.hub.Notify(wake.Free(calls[i].City))
		}
	}
	return err
}

// CompleteSince returns, for each city whose records can be reached, the time from
// which they show every driver who was heard. If they turn out to be lost, that
// becomes ifLost. It is kept beside them, as a Cluster loses one node at a time.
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
