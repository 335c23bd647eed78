package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/drill/history"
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
		if i := slices.IndexFunc(told, func(c history.Call) bool { return exists && j.undone(c, final) }); i >= 0 {
			p.broken(told[i:i+1], "%s was acknowledged as %s, but ended as %s", id, told[i].Booking.Standing(), final.Standing())
		}
	}
}

// undone reports whether a booking's end belies an answer. A heal may overrule a
// cancellation, but never a ride that has begun.
func (j *judge) undone(c history.Call, final history.Booking) bool {
	switch c.Booking.State {
	case history.Completed:
		return final.State != history.Completed
	case history.InTrip, history.UnderReview:
		return !slices.Contains([]history.State{history.InTrip, history.UnderReview, history.Completed}, final.State)
	case history.Cancelled:
		// The failover may come later in the partition, to a region that never heard of it.
		during, ok := j.episodeOver(c.End, c.End)
		return final.State != history.Cancelled && (!ok || j.splitExcuse(c.End, during.until, final.City) == "")
	default:
		return final.Revision < c.Booking.Revision
	}
}

// neverWentBack reports the first call that found a booking gone, or older than an
// earlier answer had shown it. Copies may be behind, and so may the other side of a split.
func (j *judge) neverWentBack(p *Promise, told, calls []history.Call) {
	for _, later := range calls {
		gone := later.Reason == "BOOKING_NOT_FOUND"
		if !gone && (!current(later) || later.Op == history.Heartbeat) || j.splitExcuse(later.Start, later.Start, told[0].Booking.City) != "" {
			continue
		}
		for _, earlier := range told {
			if earlier.End < later.Start && (gone || earlier.Booking.Revision > later.Booking.Revision) {
				p.broken([]history.Call{earlier, later}, "%s was acknowledged at revision %d, and later its owner did not have that", earlier.Booking.ID, earlier.Booking.Revision)
				return
			}
		}
	}
}
