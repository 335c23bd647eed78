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
	// Waited is the Waiting of the reconciler's last round.
	Waited Waits

	Verdicts []booking.Verdict
	Waiting  Waits
	Settled  int // of IDs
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
	h := &hearing{Judge: c, tx: tx}
	h.call()
	for _, s := range h.overdue {
		h.yield(s)
	}
	for _, s := range h.docket {
		if s.Booking.IsActive() {
			h.judgeRider(s.Booking.Rider())
		}
	}
	for _, s := range h.docket {
		if s.Booking.IsCab() {
			h.judgeDriver(s.Booking.Driver())
		}
	}
	for _, s := range h.docket {
		h.admit(s)
	}
	for _, id := range c.IDs {
		if s := tx.find(id); s == nil || !s.Unsettled() {
			c.Settled++
		}
	}
	return nil
}

// hearing is one run of a Judge.
type hearing struct {
	*Judge
	tx      *txn
	docket  []*slot // the region's own bookings that are judged
	overdue []*slot // those of them that are still in doubt, and can wait no longer
}

// call draws up the docket: the given bookings, and all the region's own that share
// a rider or a driver with one. It merges their forks, for the other two rules can
// only judge bookings that have one version.
func (h *hearing) call() {
	var queue []*slot
	for _, id := range h.IDs {
		queue = append(queue, h.tx.find(id))
	}
	seen := map[*slot]bool{nil: true}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if seen[s] {
			continue
		}
		seen[s] = true
		stamp, ours := h.tx.mayJudge(s.Booking.ID.City)
		if !ours {
			continue
		}
		if h.Horizon.doubts(h.tx, s) {
			if h.waits(s) {
				continue
			}
			if !s.Admitted || h.tx.forgotEndOf(s) { // else only a rival was in doubt
				h.overdue = append(h.overdue, s)
			}
		}
		h.merge(s, stamp)
		h.docket, queue = append(h.docket, s), append(queue, h.tx.neighbours(s)...)
	}
}

// waits reports whether a booking in doubt is left for a later round, in case the
// silent region returns.
func (h *hearing) waits(s *slot) bool {
	tx, id := h.tx, s.Booking.ID
	patience := tx.patience(id)
	// A failover is an order to serve without that region.
	justTaken := tx.now.Sub(tx.Tenures[id.City].Since) < patience
	if justTaken && len(s.Rivals) == 0 && len(tx.neighbours(s)) == 0 {
		return false
	}
	since, waited := h.Waited[id]
	if !waited {
		since = tx.now
	}
	if tx.now.Sub(since) >= patience {
		return false
	}
	h.Waiting[id] = since
	return true
}

// merge leaves a booking with one version, on the region's clock.
func (h *hearing) merge(s *slot, stamp booking.Stamp) {
	tx, limits := h.tx, h.tx.limits(s.Booking.ID)
	for _, rival := range s.Rivals {
		h.enforce(booking.Merge(stamp, limits, s.Booking.Shifted(tx.aheadOf(s.Booking)), rival.Shifted(tx.aheadOf(rival))))
	}
	s.Rivals = nil
	tx.retime(s)
	// A booking whose time ran out must not beat its rider's real one.
	tx.write(s, s.Booking.Expire(stamp, limits, tx.now))
}

// yield has an overdue booking give way to the region's others, which cannot all be
// admitted. If it did go on elsewhere, the merge will bring it back; a wrong verdict
// against them would be final.
func (h *hearing) yield(s *slot) {
	tx := h.tx
	for {
		others := tx.neighbours(s)
		i := slices.IndexFunc(others, func(other *slot) bool { return slices.Contains(h.docket, other) && !slices.Contains(h.overdue, other) })
		if i < 0 {
			return
		}
		winner := others[i]
		stamp, _ := tx.mayJudge(s.Booking.ID.City)
		winners, _ := tx.mayJudge(winner.Booking.ID.City)
		verdict, heir := s.Booking.Yield(stamp, tx.limits(s.Booking.ID), winner.Booking, winners)
		h.enforce(verdict)
		tx.write(winner, heir)
	}
}

func (h *hearing) judgeRider(rider string) {
	active := h.tx.foresee(h.certain(h.tx.activeOf(rider)), (*booking.Booking).IsActive)
	if len(active) < 2 {
		return
	}
	verdicts, heirs := booking.JudgeRider(active, h.tx.mayJudge)
	h.enforce(verdicts...)
	for _, heir := range heirs {
		h.tx.write(h.tx.find(heir.ID), heir)
	}
}

func (h *hearing) judgeDriver(driver string) {
	if cabs := h.tx.foresee(h.certain(h.tx.cabsOf(driver)), drivenBy(driver)); len(cabs) > 1 {
		h.enforce(booking.JudgeDriver(cabs, h.tx.limits, h.tx.mayJudge)...)
	}
}

func drivenBy(driver string) func(*booking.Booking) bool {
	return func(b *booking.Booking) bool { return b.IsCab() && b.Driver() == driver }
}

// certain returns those of some bookings that a verdict may rest on.
func (h *hearing) certain(slots []*slot) []*slot {
	return slices.DeleteFunc(slots, func(s *slot) bool { return h.Horizon.doubts(h.tx, s) && !slices.Contains(h.overdue, s) })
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

func (h *hearing) enforce(verdicts ...booking.Verdict) {
	for _, v := range verdicts {
		h.tx.write(h.tx.find(v.Result.ID), v.Result)
		h.tx.logConflict(v.View(h.tx.Name))
	}
	h.Verdicts = append(h.Verdicts, verdicts...)
}

func (tx *txn) mayJudge(city string) (booking.Stamp, bool) {
	stamp, err := tx.fence(city, Reconciler)
	return stamp, err == nil
}

// admit brings a judged entry inside the unique indexes.
func (h *hearing) admit(s *slot) {
	tx, others := h.tx, h.tx.neighbours(s)
	// An admitted booking that is frozen or in doubt was not judged, and may hold the place.
	if slices.ContainsFunc(others, func(other *slot) bool { return other.Admitted }) {
		if s.Admitted {
			s.Entry = s.Disowned()
			tx.touch(s)
		}
		return
	}
	if len(others) > 0 && s.Booking.Change.Epoch.RegionNumber() != tx.Number {
		stamp, _ := tx.mayJudge(s.Booking.ID.City)
		tx.write(s, s.Booking.Prevail(stamp)) // the word that the others' owners may be waiting for
	}
	// It stays on the docket for as long as it might lose, since no news need follow.
	contested := len(others) > 0 && tx.mightLose(s.Booking)
	if contested && s.Contested && !s.dirty {
		return
	}
	if s.Booking.State == booking.Matching || !s.Admitted && s.Booking.IsCab() {
		// A barrier vouches only for the region's own log, so the booking goes there.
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
	if booking.RiderWinner(tx.foresee(tx.activeOf(b.Rider()), (*booking.Booking).IsActive)) != b.ID {
		return true
	}
	return b.IsCab() && slices.MinFunc(tx.foresee(tx.cabsOf(b.Driver()), drivenBy(b.Driver())), booking.ByProgress) != b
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
