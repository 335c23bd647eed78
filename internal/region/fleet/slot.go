package fleet

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/onecab/onecab/internal/base/wake"
)

var swapScript = script("swap.lua")

// slot is the place of one driver's record in one city, or in a shard of the directory.
type slot struct {
	city, driver string

	record string // as it was read; empty if there was none
	state  state

	proposal   proposal
	conflicted bool // the record changed before the proposal was written
	err        error
}

// proposal is a record to write, with all that swap.lua would otherwise work out: Redis's one
// thread limits the rate of heartbeats.
type proposal struct {
	record string
	// The rest is set if the driver is to be in a free set.
	vehicle, score string
	wasAvailable   bool
}

func (s *slot) failure() error {
	if s == nil {
		return nil
	}
	return s.err
}

// propose sets the state that the next write is to store in a city's slot.
func (s *slot) propose(next state, free bool, freshAfter micros) *slot {
	if next.city != s.city {
		next.vehicle = ""
	}
	s.proposal = proposal{record: next.record()}
	if free && next.vehicle != "" && next.fixedAt > freshAfter {
		s.proposal.vehicle, s.proposal.score = next.vehicle, strconv.FormatUint(geoScore(next.point), 10)
		s.proposal.wasAvailable = s.state.fixedAt > freshAfter && s.state.samePool(&next)
	}
	return s
}

// read fills slots in one round trip.
func (f *Fleet) read(ctx context.Context, slots []*slot) {
	groups := groupBy(slots, func(s *slot) string { return s.city })
	p, reads := f.redis.Pipeline(), make([]*redis.SliceCmd, len(groups))
	for i, group := range groups {
		drivers := make([]string, len(group))
		for n, s := range group {
			drivers[n] = s.driver
		}
		reads[i] = p.HMGet(ctx, f.driversKey(group[0].city), drivers...)
	}
	_, _ = p.Exec(ctx) // each read has its own error
	for i, group := range groups {
		records, err := reads[i].Result()
		for n, s := range group {
			if s.err = err; err == nil {
				s.record, _ = records[n].(string)
				s.state = parseRecord(s.record)
			}
		}
	}
}

// write stores the proposals of slots whose records are still as they were read.
func (f *Fleet) write(ctx context.Context, slots []*slot) {
	type kind struct {
		Pool
		wasAvailable bool
	}
	kindOf := func(s *slot) kind { return kind{Pool{s.city, s.proposal.vehicle}, s.proposal.wasAvailable} }
	groups := groupBy(slots, kindOf)
	calls := make([]call, len(groups))
	for i, group := range groups {
		k := kindOf(group[0])
		args := append(make([]any, 0, 1+4*len(group)), k.wasAvailable)
		for _, s := range group {
			args = append(args, s.driver, s.record, s.proposal.record, s.proposal.score)
		}
		calls[i] = call{Pool: k.Pool, args: args}
	}
	results, _ := f.run(ctx, swapScript, calls) // each result has its own error
	for i, group := range groups {
		numbers, err := results[i].Int64Slice()
		if err != nil {
			for _, s := range group {
				s.err = err
			}
			continue
		}
		if freed := numbers[0]; freed > 0 {
			f.hub.Notify(wake.Free(calls[i].City))
		}
		for _, n := range numbers[1:] {
			group[n-1].conflicted = true
		}
	}
}
