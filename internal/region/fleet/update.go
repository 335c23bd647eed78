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

// A driver's state is a record in their city's hash, and a usual heartbeat touches nothing
// else. The region's directory names each driver's city, so that a move can find the former
// one. In a Cluster the three records of a move may be on three servers. Each is therefore
// written by compare-and-set, in an order that never leaves a driver in two cities: the former
// city's, the directory's, the new city's.
//
// A usual batch takes two round trips, a read and a write. The read is a tenth of Redis's time
// for a heartbeat. Without it, the rules in state.go and phoneclock.go would have to run in
// Lua as well, on Redis's one thread.

const (
	// directoryShards spreads the directory over a Cluster. Each is stored like a city.
	directoryShards = 16
	// updatesPerRoundTrip keeps a round trip well within its deadline.
	updatesPerRoundTrip = 4096
	// maxAttempts is more than one phone's reports need: an attempt only fails because another
	// report of the same driver was stored.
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
	// These are copied from the last report to arrive.
	free, onTrip, sought bool

	here              slot  // the record in this city
	directory, former *slot // the directory's record and the former city's; nil unless needed
	next              state
	arrived           bool // the driver has begun to work here, which the other regions should hear
	err               error
}

// submission is one caller's reports, and the update that took each.
type submission struct {
	reports []report
	updates []*update
}

// store applies submissions in waves. A driver with reports to several cities has one update
// in each wave, so that the updates of a wave never conflict with each other.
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
			u.reports, u.onlyBeats = append(u.reports, r), u.onlyBeats && r.departure == nil
			u.free, u.onTrip, u.sought = r.Free, r.OnTrip, r.Sought
			s.updates[i] = u
		}
	}
	var outage error // once a whole round trip has failed, the rest do not wait for Redis again
	for _, wave := range waves {
		for some := range slices.Chunk(wave, updatesPerRoundTrip) {
			if outage == nil {
				f.attemptUntilStored(ctx, some)
			}
			for _, u := range some {
				if u.err = cmp.Or(outage, u.err); u.err == nil && u.arrived {
					f.noteMove(Move{u.driver, u.next.city, time.UnixMicro(int64(u.next.asOf))})
				}
			}
			if len(some) == updatesPerRoundTrip && !slices.ContainsFunc(some, func(u *update) bool { return u.err == nil }) {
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

// attemptUntilStored repeats the updates whose records changed between their read and their
// write.
func (f *Fleet) attemptUntilStored(ctx context.Context, updates []*update) {
	for range maxAttempts {
		f.attempt(ctx, updates)
		if updates = slices.DeleteFunc(slices.Clone(updates), func(u *update) bool { return !u.conflicted() }); len(updates) == 0 {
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
			if u.here.err != nil || u.conflicted() {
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
		if !u.followsTrip() && !f.directoryIsCurrent(u) {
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
		// The former city's record is written even if it is missing, when the directory says that the
		// driver works there: another node may be about to create it, and must then conflict.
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

func (u *update) conflicted() bool {
	return u.here.conflicted || u.directory != nil && u.directory.conflicted || u.former != nil && u.former.conflicted
}

// followsTrip reports whether the driver now works in another city, and this one only tracks
// their position for a trip that began here.
func (u *update) followsTrip() bool {
	return u.onlyBeats && u.onTrip && u.here.state.city != "" && u.here.state.city != u.city
}

// directoryIsCurrent reports whether the update can skip the directory. An entry is renewed
// four times in the retention period, at moments that differ from driver to driver.
func (f *Fleet) directoryIsCurrent(u *update) bool {
	known := &u.here.state
	period, offset := micros(f.retention.Microseconds()/4), micros(hashOf(u.driver))
	return u.onlyBeats && known.city == u.city && known.vehicle != "" && (known.heard+offset)/period >= (u.reports[0].heard+offset)/period
}

// decide works out the driver's next state from the records that were read.
func (u *update) decide(freshAfter micros) {
	known := u.here.state
	if u.former != nil { // first, so that it wins a tie: only the driver's own city stores the vehicle type
		known = u.former.state
		known.merge(u.directory.state)
		known.merge(u.here.state)
	} else if u.directory != nil {
		known.merge(u.directory.state)
	}
	u.next = known
	slices.SortStableFunc(u.reports, byRecorded)
	for _, r := range u.reports {
		u.next.apply(r)
	}
	if u.followsTrip() {
		u.next.presence = known.presence
	}
	working := func(s *state) bool { return s.vehicle != "" && s.city == u.city && s.asOf > freshAfter }
	u.arrived = u.arrived || working(&u.next) && (!working(&known) || u.sought) && !u.onTrip
}
