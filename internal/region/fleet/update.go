package fleet

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"time"
)

// A driver's state lives in the record that their city keeps, which is all that a usual
// heartbeat touches. The region's directory names that city, for when they move. As the
// three records of a move may be on three servers, each is written by compare-and-set, in
// an order that never leaves a driver in two cities: the former, the directory, the new.

const (
	// directoryShards spreads the directory over a Cluster. Each is stored like a city.
	directoryShards = 16
	// updatesPerTrip keeps a round trip well within its deadline.
	updatesPerTrip = 4096
	// maxAttempts is never reached by one phone: each lost attempt is another's success.
	maxAttempts = 16
)

var errContended = errors.New("too many nodes are storing reports of one driver at once")

func directoryShard(n uint32) string { return "~" + strconv.Itoa(int(n%directoryShards)) }

func hashOf(driver string) uint32 { return crc32.ChecksumIEEE([]byte(driver)) }

// update stores the reports that one city got of one driver.
type update struct {
	driver, city string
	reports      []*report
	onlyBeats    bool
	// As of the last report to arrive.
	free, onTrip, sought bool

	here              slot
	directory, former *slot // nil unless they take part
	next              state
	arrived           bool // the other regions should hear of it
	err               error
}

// submission is one caller's reports, and the update that took each.
type submission struct {
	reports []report
	updates []*update
}

// store applies submissions in waves, each of which has a driver in one city at most.
func (f *Fleet) store(ctx context.Context, submissions []*submission, errs []error) {
	var waves [][]*update
	byDriver := make(map[string][]*update, len(submissions)*len(submissions[0].reports))
	for _, s := range submissions {
		s.updates = make([]*update, len(s.reports))
		for i := range s.reports {
			r := &s.reports[i]
			own := byDriver[r.Driver]
			wave := slices.IndexFunc(own, func(u *update) bool { return u.city == r.City })
			if wave < 0 {
				wave, own = len(own), append(own, &update{driver: r.Driver, city: r.City, onlyBeats: true})
				if byDriver[r.Driver] = own; wave == len(waves) {
					waves = append(waves, nil)
				}
				waves[wave] = append(waves[wave], own[wave])
			}
			u := own[wave]
			u.reports, u.onlyBeats = append(u.reports, r), u.onlyBeats && r.left == nil
			u.free, u.onTrip, u.sought = r.Free, r.OnTrip, r.Sought
			s.updates[i] = u
		}
	}
	var outage error // spares the rest a wait for a Redis that took nothing
	for _, wave := range waves {
		for some := range slices.Chunk(wave, updatesPerTrip) {
			if outage == nil {
				f.settle(ctx, some)
			}
			for _, u := range some {
				if u.err = cmp.Or(outage, u.err); u.err == nil && u.arrived {
					f.noteMove(Move{u.driver, u.next.city, time.UnixMicro(int64(u.next.asOf))})
				}
			}
			if len(some) == updatesPerTrip && !slices.ContainsFunc(some, func(u *update) bool { return u.err == nil }) {
				outage = some[0].err
			}
		}
	}
	for i, s := range submissions {
		for _, u := range s.updates {
			errs[i] = cmp.Or(errs[i], u.err)
		}
	}
}

// settle repeats updates until no other node has come between their reads and writes.
func (f *Fleet) settle(ctx context.Context, updates []*update) {
	for range maxAttempts {
		f.attempt(ctx, updates)
		if updates = slices.DeleteFunc(slices.Clone(updates), func(u *update) bool { return !u.lost() }); len(updates) == 0 {
			return
		}
	}
	for _, u := range updates {
		u.err = errContended
	}
}

func (f *Fleet) attempt(ctx context.Context, updates []*update) {
	// step reads or writes one slot, or none, of each update that is still under way.
	step := func(do func(context.Context, []*slot), pick func(*update) *slot) {
		var slots []*slot
		for _, u := range updates {
			if u.here.err != nil || u.lost() {
				continue
			}
			if s := pick(u); s != nil && s.err == nil {
				slots = append(slots, s)
			}
		}
		if len(slots) > 0 {
			do(ctx, slots)
		}
	}
	for _, u := range updates {
		u.here, u.directory, u.former = slot{city: u.city, driver: u.driver}, nil, nil
	}
	step(f.read, func(u *update) *slot { return &u.here })
	step(f.read, func(u *update) *slot {
		if !u.follows() && !f.stays(u) {
			u.directory = &slot{city: directoryShard(hashOf(u.driver)), driver: u.driver}
		}
		return u.directory
	})
	step(f.read, func(u *update) *slot {
		if d := u.directory; d != nil && d.state.city != "" && d.state.city != u.city {
			u.former = &slot{city: d.state.city, driver: u.driver}
		}
		return u.former
	})
	freshAfter := microsOf(f.freshAfter())
	for _, u := range updates {
		u.decide(freshAfter)
	}
	step(f.write, func(u *update) *slot {
		// An empty slot is taken too if another node may be about to fill it.
		if u.former == nil || u.former.record == "" && u.directory.state.vehicle == "" {
			return nil
		}
		return u.former.propose(u.next, u.free, freshAfter)
	})
	step(f.write, func(u *update) *slot {
		if u.directory != nil {
			u.directory.proposal = proposal{record: u.next.record()}
		}
		return u.directory
	})
	step(f.write, func(u *update) *slot {
		if u.here.record == "" && u.next.vehicle == "" && !u.onTrip {
			return nil
		}
		return u.here.propose(u.next, u.free, freshAfter)
	})
	for _, u := range updates {
		// A city's heartbeats must not depend on the other servers of a Cluster.
		if u.err = u.here.err; !u.onlyBeats {
			u.err = cmp.Or(u.err, u.directory.failure(), u.former.failure())
		}
	}
}

func (u *update) lost() bool {
	return u.here.lost || u.directory != nil && u.directory.lost || u.former != nil && u.former.lost
}

// follows reports whether the city only follows a trip that has left it.
func (u *update) follows() bool {
	return u.onlyBeats && u.onTrip && u.here.state.city != "" && u.here.state.city != u.city
}

// stays reports whether the directory can be left alone. Its entry is renewed a few
// times before it would be forgotten, each driver's at a moment of its own.
func (f *Fleet) stays(u *update) bool {
	known := &u.here.state
	period, offset := micros(f.memory.Microseconds()/4), micros(hashOf(u.driver))
	return u.onlyBeats && known.city == u.city && known.vehicle != "" && (known.heard+offset)/period >= (u.reports[0].heard+offset)/period
}

// decide works out the driver's next state from the records that were read.
func (u *update) decide(freshAfter micros) {
	known := u.here.state
	if u.former != nil { // of copies that are equally new, that of the driver's own city is whole
		known = u.former.state
		known.merge(u.directory.state)
		known.merge(u.here.state)
	} else if u.directory != nil {
		known.merge(u.directory.state)
	}
	u.next = known
	slices.SortStableFunc(u.reports, byStamp)
	for _, r := range u.reports {
		u.next.apply(r)
	}
	if u.follows() {
		u.next.presence = known.presence
	}
	working := func(s *state) bool { return s.vehicle != "" && s.city == u.city && s.asOf > freshAfter }
	u.arrived = u.arrived || working(&u.next) && (!working(&known) || u.sought) && !u.onTrip
}
