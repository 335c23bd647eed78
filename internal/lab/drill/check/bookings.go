package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

// oneID is P1. It also requires that a refusal booked nothing: a rider who is
// refused tries another key, and would then have two bookings.
func (j *judge) oneID(p *Promise) {
	ids := map[order][]string{}
	note := func(o order, id string) {
		if !slices.Contains(ids[o], id) {
			ids[o] = append(ids[o], id)
		}
	}
	for o, calls := range j.orders {
		for _, c := range calls {
			if c.Booking != nil {
				note(o, c.Booking.ID)
			}
		}
	}
	for _, b := range j.stored {
		note(orderOf(b), b.ID)
	}
	p.Examined = len(ids)
	for _, o := range slices.SortedFunc(maps.Keys(ids), func(a, b order) int { return cmp.Compare(a.rider+a.key+a.city, b.rider+b.key+b.city) }) {
		switch calls := j.orders[o]; {
		case len(ids[o]) > 1:
			slices.Sort(ids[o])
			p.broken(few(calls), "The key %s of %s gave the bookings %s", o.key, o.rider, strings.Join(ids[o], " and "))
		case !slices.ContainsFunc(calls, func(c history.Call) bool { return c.Outcome != history.Refused }):
			p.broken(few(calls), "%s exists, although every call of %s with the key %s was refused", ids[o][0], o.rider, o.key)
		}
	}
}

// kept is P6: every region ends up with each acknowledged booking, as far on as
// anyone was told, and its owner never showed less than it had before.
func (j *judge) kept(p *Promise) {
	holdings := map[string]map[string]history.Booking{}
	for region, bookings := range j.Stored {
		holdings[region] = map[string]history.Booking{}
		for _, b := range bookings {
			holdings[region][b.ID] = b
		}
	}
	charged := map[string]bool{}
	for _, intent := range j.Intents {
		charged[intent.Metadata.BookingID] = charged[intent.Metadata.BookingID] || intent.Received > 0
	}
	for _, id := range slices.Sorted(maps.Keys(j.about)) {
		told := where(j.about[id], func(c history.Call) bool { return c.Booking != nil })
		if len(told) == 0 {
			continue
		}
		p.Examined++
		j.neverWentBack(p, told, j.about[id])
		final, exists := j.stored[id]
		for _, region := range slices.Sorted(maps.Keys(holdings)) {
			if b, held := holdings[region][id]; !held {
				p.broken(told[:1], "%s was acknowledged, but %s does not have it", id, region)
			} else if b.State != final.State || b.Driver != final.Driver {
				p.broken(told[len(told)-1:], "%s ended as %s, but %s has it as %s", id, final.Standing(), region, b.Standing())
			}
		}
		if exists {
			j.neverUndone(p, told, final, charged[id])
		}
	}
}

// neverUndone reports each state and driver that a caller was shown, and that the booking's
// final state contradicts.
func (j *judge) neverUndone(p *Promise, told []history.Call, final history.Booking, charged bool) {
	end := final.Standing()
	if charged {
		end += " and was charged for"
	}
	listed := map[string]bool{}
	for _, c := range told {
		undone, excuse := j.undone(c, final)
		if standing := c.Booking.Standing(); undone && (excuse == "" || !listed[standing]) {
			listed[standing] = true
			if p.lapsed(excuse, []history.Call{c}, "%s was acknowledged as %s, but ended as %s", final.ID, standing, end); excuse == "" {
				return
			}
		}
	}
}

// undone reports whether a booking's final state contradicts an earlier answer. A heal may
// overrule a cancellation, or choose between two drivers, but never cancel a ride that has
// begun.
func (j *judge) undone(c history.Call, final history.Booking) (undone bool, excuse string) {
	switch was := c.Booking; {
	case was.State == history.Cancelled:
		return final.State != history.Cancelled, j.overruleExcuse(c)
	case progress(was.State) == beforeTrip:
		return final.Revision < was.Revision, ""
	case final.State == history.Cancelled || progress(final.State) < progress(was.State):
		return true, ""
	default:
		return final.Driver != was.Driver, j.overruleExcuse(c)
	}
}

// The stages of a ride. Within the first it may go back, if it loses its driver.
const (
	beforeTrip = iota
	inTrip
	over
)

func progress(s history.State) int {
	switch {
	case s.Ended():
		return over
	case s == history.InTrip || s == history.UnderReview:
		return inTrip
	default:
		return beforeTrip
	}
}

// neverWentBack reports the first call that found a booking gone, or behind where an
// earlier answer had shown it, and the first for which a split is the excuse. Copies
// may be behind. A new owner's revisions are higher whatever it knows, so stages count too.
func (j *judge) neverWentBack(p *Promise, told, calls []history.Call) {
	listed := false
	for _, later := range calls {
		gone := later.Reason == "BOOKING_NOT_FOUND"
		if !gone && (!current(later) || later.Op == history.Heartbeat) {
			continue
		}
		for _, earlier := range told {
			was := earlier.Booking
			older := gone || was.Revision > later.Booking.Revision
			if earlier.End >= later.Start || !older && progress(was.State) <= progress(later.Booking.State) {
				continue
			}
			excuse := cmp.Or(j.splitExcuse(later.Start, later.Start, was.City), j.splitExcuse(later.End, later.End, was.City))
			if !older {
				excuse = cmp.Or(excuse, j.overruleExcuse(earlier))
			}
			if excuse == "" || !listed {
				p.lapsed(excuse, []history.Call{earlier, later}, "%s was acknowledged at revision %d, as %s, and later its owner did not have that", was.ID, was.Revision, was.State)
			}
			if listed = true; excuse == "" {
				return
			}
		}
	}
}
