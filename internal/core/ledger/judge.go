package ledger

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Reconciler is the actor of verdicts.
const Reconciler = "reconciler"

// Waits says since when some of a region's bookings have been in doubt.
type Waits map[booking.ID]time.Time

// Judge resolves the conflicts around some unsettled bookings, and admits them.
// It passes over those that the region may not write, and leaves unsettled those
// whose fate rests on a booking in doubt.
type Judge struct {
	IDs     []booking.ID
	Horizon Horizon
	// Waited is what the reconciler's last round returned in Waiting.
	Waited Waits

	Verdicts []booking.Verdict
	Waiting  Waits
	Settled  int // how many of IDs need no more judging
}

func (c *Judge) want(tx *txn) {
	for _, id := range c.IDs {
		if s := tx.wantBooking(id); s != nil {
			for _, b := range s.Versions() {
				tx.wantNeighbours(b)
			}
		}
	}
}

func (c *Judge) run(tx *txn) error {
	c.Verdicts, c.Waiting, c.Settled = nil, Waits{}, 0
	if !c.Horizon.Reached(tx.Cursors) || tx.isFetching() {
		return ErrMidReplay
	}
	j := &judging{Judge: c, tx: tx}
	j.collect()
	for _, s := range j.overdue {
		j.yield(s)
	}
	for _, s := range j.cases {
		if s.Booking.IsActive() {
			j.judgeRider(s.Booking.Rider())
		}
	}
	for _, s := range j.cases {
		if s.Booking.IsCab() {
			j.judgeDriver(s.Booking.Driver())
		}
	}
	for _, s := range j.cases {
		j.admit(s)
	}
	for _, id := range c.IDs {
		if s := tx.find(id); s == nil || !s.Unsettled() {
			c.Settled++
		}
	}
	return nil
}

// judging is one run of a Judge.
type judging struct {
	*Judge
	tx      *txn
	cases   []*slot // the region's own bookings that are judged
	overdue []*slot // those of them that are still in doubt, and can wait no longer
}

// collect finds the cases: the given bookings, and all the region's own that share
// a rider or a driver with one. It merges their forks, for the other two rules can
// only judge bookings that have one version.
func (j *judging) collect() {
	var queue []*slot
	for _, id := range j.IDs {
		queue = append(queue, j.tx.find(id))
	}
	seen := map[*slot]bool{nil: true}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if seen[s] {
			continue
		}
		seen[s] = true
		stamp, ours := j.tx.mayJudge(s.Booking.ID.City)
		if !ours {
			continue
		}
		if j.Horizon.doubts(j.tx, s) {
			if j.waits(s) {
				continue
			}
			if !s.Admitted || j.tx.mayHaveEndedBeforeRestore(s) { // else only a rival was in doubt
				j.overdue = append(j.overdue, s)
			}
		}
		j.merge(s, stamp)
		j.cases, queue = append(j.cases, s), append(queue, j.tx.neighbours(s)...)
	}
}

// waits reports whether a booking in doubt is left for a later round, in case the
// silent region returns.
func (j *judging) waits(s *slot) bool {
	tx, id := j.tx, s.Booking.ID
	doubtLimit := tx.doubtLimit(id)
	// After a failover a booking that conflicts with nothing does not wait for the former owner.
	justTaken := tx.now.Sub(tx.Tenures[id.City].Since) < doubtLimit
	if justTaken && len(s.Rivals) == 0 && len(tx.neighbours(s)) == 0 {
		return false
	}
	since, waited := j.Waited[id]
	if !waited {
		since = tx.now
	}
	if tx.now.Sub(since) >= doubtLimit {
		return false
	}
	j.Waiting[id] = since
	return true
}

// merge leaves a booking with one version, on the region's clock.
func (j *judging) merge(s *slot, stamp booking.Stamp) {
	tx, limits := j.tx, j.tx.limits(s.Booking.ID)
	for _, rival := range s.Rivals {
		j.record(booking.Merge(stamp, limits, s.Booking.Shifted(tx.aheadOf(s.Booking)), rival.Shifted(tx.aheadOf(rival))))
	}
	s.Rivals = nil
	tx.retime(s)
	// A booking whose time ran out must not beat its rider's real one.
	tx.write(s, s.Booking.Expire(stamp, limits, tx.now))
}

// yield makes an overdue booking lose to the region's other bookings of its rider or driver,
// since only one can be admitted. That is the safe side: if the overdue ride did go on
// elsewhere, the merge brings it back, while a wrong verdict against the others would be
// final.
func (j *judging) yield(s *slot) {
	tx := j.tx
	for {
		others := tx.neighbours(s)
		i := slices.IndexFunc(others, func(other *slot) bool { return slices.Contains(j.cases, other) && !slices.Contains(j.overdue, other) })
		if i < 0 {
			return
		}
		winner := others[i]
		stamp, _ := tx.mayJudge(s.Booking.ID.City)
		winners, _ := tx.mayJudge(winner.Booking.ID.City)
		verdict, heir := s.Booking.Yield(stamp, tx.limits(s.Booking.ID), winner.Booking, winners)
		j.record(verdict)
		tx.write(winner, heir)
	}
}

func (j *judging) judgeRider(rider string) {
	active := j.tx.asMerged(j.certain(j.tx.activeOf(rider)), (*booking.Booking).IsActive)
	if len(active) < 2 {
		return
	}
	verdicts, heirs := booking.JudgeRider(active, j.tx.mayJudge)
	j.record(verdicts...)
	for _, heir := range heirs {
		j.tx.write(j.tx.find(heir.ID), heir)
	}
}

func (j *judging) judgeDriver(driver string) {
	if cabs := j.tx.asMerged(j.certain(j.tx.cabsOf(driver)), drivenBy(driver)); len(cabs) > 1 {
		j.record(booking.JudgeDriver(cabs, j.tx.limits, j.tx.mayJudge)...)
	}
}

func drivenBy(driver string) func(*booking.Booking) bool {
	return func(b *booking.Booking) bool { return b.IsCab() && b.Driver() == driver }
}

// certain returns those of some bookings that a verdict may rest on.
func (j *judging) certain(slots []*slot) []*slot {
	return slices.DeleteFunc(slots, func(s *slot) bool { return j.Horizon.doubts(j.tx, s) && !slices.Contains(j.overdue, s) })
}

// asMerged returns the bookings as they will stand once their owners have merged their forks,
// leaving out those that then fail match. Nothing may lose to one side of a fork whose other
// side is known to have ended the ride.
func (tx *txn) asMerged(slots []*slot, match func(*booking.Booking) bool) (bookings []*booking.Booking) {
	for _, s := range slots {
		b := s.Booking
		for _, rival := range s.Rivals {
			b = booking.Merge(b.Change.Stamp, tx.limits(s.Booking.ID), b, rival).Result
		}
		if match(b) {
			bookings = append(bookings, b)
		}
	}
	return bookings
}

func (j *judging) record(verdicts ...booking.Verdict) {
	for _, v := range verdicts {
		j.tx.write(j.tx.find(v.Result.ID), v.Result)
		j.tx.logConflict(v.View(j.tx.Name))
	}
	j.Verdicts = append(j.Verdicts, verdicts...)
}

func (tx *txn) mayJudge(city string) (booking.Stamp, bool) {
	stamp, err := tx.fence(city, Reconciler)
	return stamp, err == nil
}

// admit brings a judged entry inside the unique indexes.
func (j *judging) admit(s *slot) {
	tx, others := j.tx, j.tx.neighbours(s)
	// An admitted booking that is frozen or in doubt was not judged, and may still occupy the
	// unique index.
	if slices.ContainsFunc(others, func(other *slot) bool { return other.Admitted }) {
		if s.Admitted {
			s.Entry = s.Disowned()
			tx.touch(s)
		}
		return
	}
	if len(others) > 0 && s.Booking.Change.Epoch.RegionNumber() != tx.Number {
		stamp, _ := tx.mayJudge(s.Booking.ID.City)
		tx.write(s, s.Booking.Prevail(stamp)) // the others' owners may be waiting for a version by this one
	}
	// It stays unsettled while it might lose, since nothing else may bring it before the
	// reconciler again.
	contested := len(others) > 0 && tx.mightLose(s.Booking)
	if contested && s.Contested && !s.dirty {
		return
	}
	if s.Booking.State == booking.Matching || !s.Admitted && s.Booking.IsCab() {
		// A barrier covers only the region's own log, so the booking is written there again.
		s.Position = tx.nextPosition()
		tx.logVersion(s.Booking)
	}
	s.Admitted, s.Contested = true, contested
	tx.schedule(s, tx.now)
	tx.touch(s)
}

// mightLose reports whether an active booking would lose if all that the region
// holds were certain.
func (tx *txn) mightLose(b *booking.Booking) bool {
	if booking.RiderWinner(tx.asMerged(tx.activeOf(b.Rider()), (*booking.Booking).IsActive)) != b.ID {
		return true
	}
	return b.IsCab() && slices.MinFunc(tx.asMerged(tx.cabsOf(b.Driver()), drivenBy(b.Driver())), booking.ByProgress) != b
}

// CloseConflict records that an operator has dealt with a conflict.
type CloseConflict struct {
	needsNoEntries
	Conflict    *onecabv1.Conflict
	Actor, Note string

	Result *onecabv1.Conflict
}

func (c *CloseConflict) run(tx *txn) error {
	if _, err := tx.fence(c.Conflict.GetCityId(), c.Actor); err != nil {
		return err
	}
	if c.Result = c.Conflict; c.Conflict.GetNeedsOperator() {
		c.Result = proto.CloneOf(c.Conflict)
		c.Result.NeedsOperator, c.Result.ClosedBy, c.Result.CloseNote = false, c.Actor, c.Note
		c.Result.CloseTime = timestamppb.New(tx.now)
		tx.logConflict(c.Result)
	}
	return nil
}
