package ledger

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Reconciler is the actor of verdicts.
const Reconciler = "reconciler"

// ErrMidReplay means that a log is still being replayed, so it is too early to judge.
var ErrMidReplay = errors.New("a peer's log is in the middle of a replay")

// Horizon says what must hold before bookings may be judged. It is drawn after
// those bookings were found unsettled.
type Horizon struct {
	// Heads are what the reachable peers reported. Their logs must be applied that far.
	Heads Cursors
	// Before are the region's cursors before it asked. The log of a peer that did
	// not report must not have moved since, or its replay has just begun.
	Before Cursors
}

// Reached reports whether no replay is under way in a region with these cursors.
func (h Horizon) Reached(self string, cursors Cursors) bool {
	for region, head := range h.Heads {
		if cursors[region].Compare(head) < 0 {
			return false
		}
	}
	for region, at := range cursors {
		if _, reported := h.Heads[region]; !reported && region != self && at != h.Before[region] {
			return false
		}
	}
	return true
}

// Judge resolves the conflicts around some unsettled bookings, and admits them.
// It passes over those that the region may not write.
type Judge struct {
	IDs     []booking.ID
	Horizon Horizon

	Verdicts []booking.Verdict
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
	c.Verdicts = nil
	if !c.Horizon.Reached(tx.Name, tx.Cursors) || tx.now.Before(tx.FetchingUntil) {
		return ErrMidReplay
	}
	docket := c.mergeForks(tx)
	for _, s := range docket {
		if s.Booking.IsActive() {
			c.judgeRider(tx, s.Booking.Rider())
		}
	}
	for _, s := range docket {
		if s.Booking.IsCab() {
			c.judgeDriver(tx, s.Booking.Driver())
		}
	}
	for _, s := range docket {
		tx.admit(s)
	}
	return nil
}

// mergeForks resolves the forks of the given bookings and of all the region's
// own that share a rider or a driver with one, and returns them all: the other
// two rules can only judge bookings that have one version.
func (c *Judge) mergeForks(tx *txn) (docket []*slot) {
	var queue []*slot
	for _, id := range c.IDs {
		queue = append(queue, tx.entry(id))
	}
	seen := map[*slot]bool{nil: true}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if seen[s] {
			continue
		}
		seen[s] = true
		stamp, ours := tx.mayJudge(s.Booking.ID.City)
		if !ours {
			continue
		}
		for _, rival := range s.Rivals {
			c.enforce(tx, booking.Merge(stamp, tx.limits(s.Booking.ID), s.Booking, rival))
		}
		s.Rivals = nil
		// A booking whose time ran out must not beat its rider's real one.
		tx.write(s, s.Booking.Expire(stamp, tx.limits(s.Booking.ID), tx.now))
		docket, queue = append(docket, s), append(queue, tx.neighbours(s)...)
	}
	return docket
}

func (c *Judge) judgeRider(tx *txn, rider string) {
	active := tx.foresee(tx.activeOf(rider), (*booking.Booking).IsActive)
	if len(active) < 2 {
		return
	}
	verdicts, heirs := booking.JudgeRider(active, tx.mayJudge)
	c.enforce(tx, verdicts...)
	for _, heir := range heirs {
		tx.write(tx.entry(heir.ID), heir)
	}
}

func (c *Judge) judgeDriver(tx *txn, driver string) {
	cabs := tx.foresee(tx.cabsOf(driver), func(b *booking.Booking) bool { return b.IsCab() && b.Driver() == driver })
	c.enforce(tx, booking.JudgeDriver(cabs, tx.limits, tx.mayJudge)...)
}

// foresee returns the bookings that will match once other regions have merged
// their forks, as they will then stand. Nothing may lose to one side of a fork
// whose other side is known to have ended the ride.
func (tx *txn) foresee(slots []*slot, match func(*booking.Booking) bool) (bookings []*booking.Booking) {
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

func (c *Judge) enforce(tx *txn, verdicts ...booking.Verdict) {
	for _, v := range verdicts {
		tx.write(tx.entry(v.Result.ID), v.Result)
		tx.logConflict(v.View(tx.Name))
	}
	c.Verdicts = append(c.Verdicts, verdicts...)
}

func (tx *txn) mayJudge(city string) (booking.Stamp, bool) {
	stamp, err := tx.fence(city, Reconciler)
	return stamp, err == nil
}

// admit brings a judged entry inside the unique indexes.
func (tx *txn) admit(s *slot) {
	tx.touch(s)
	// A frozen city's admitted booking could not be judged, and may hold the place.
	if slices.ContainsFunc(tx.neighbours(s), func(other *slot) bool { return other.Admitted }) {
		s.Entry = s.Disowned()
		return
	}
	if s.Booking.State == booking.Matching || !s.Admitted && s.Booking.IsCab() {
		// A barrier vouches only for the region's own log, so the booking goes there.
		s.Position = tx.nextPosition()
		tx.logVersion(s.Booking)
	}
	s.Admitted, s.Contested = true, false
	tx.schedule(s, tx.now)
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
