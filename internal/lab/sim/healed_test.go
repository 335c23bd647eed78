package sim

import (
	"bytes"
	"slices"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// healed checks the regions at rest. From here on every promise holds again.
func (c *checker) healed() {
	c.tell("at rest")
	c.dropVanished()
	for _, check := range []func(){c.sameTenures, c.sameVersions, c.sameVerdicts, c.nothingLost, c.noDoubles, c.noRing} {
		if !c.stopped {
			check()
		}
	}
	c.failedOver, c.barrierFailed = false, len(c.living()) < len(c.regions)
}

// dropVanished stops looking for the bookings that went with a database.
func (c *checker) dropVanished() {
	c.histories = slices.DeleteFunc(c.histories, func(h *history) bool {
		h.vanished = len(h.kept()) == 0 && c.living()[0].db.Entry(h.latest.ID).Booking == nil
		return h.vanished
	})
}

func (c *checker) sameTenures() {
	for _, r := range c.living() {
		for _, city := range cities {
			if got, want := r.db.Tenures[city], c.living()[0].db.Tenures[city]; got.Epoch != want.Epoch || got.Owner != want.Owner {
				c.violate("agreement", "%s has the tenure %v, not %v", r.name, got, want)
			}
		}
	}
}

func (c *checker) sameVersions() {
	for _, h := range c.histories {
		var agreed []byte
		for _, r := range c.living() {
			e := r.db.Entry(h.latest.ID)
			if e.Booking == nil {
				c.violate("P6", "%s lacks %v", r.name, version{h.latest})
				return
			}
			data, err := e.Booking.Encode()
			if err != nil || len(e.Rivals) > 0 || agreed != nil && !bytes.Equal(data, agreed) {
				c.violate("agreement", "%s holds %v and %d rivals, not just %v", r.name, version{e.Booking}, len(e.Rivals), version{h.latest})
			}
			if isActive(e.Booking) && (e.Admitted != r.owns(e.Booking.ID.City) || e.Admitted == e.Due.IsZero()) {
				c.violate("P7", "%v is not in the care of its owner alone: %s has %+v", version{e.Booking}, r.name, e)
			}
			agreed, h.latest = data, e.Booking
		}
	}
}

func (c *checker) sameVerdicts() {
	for _, r := range c.living() {
		for _, conflict := range r.db.Conflicts {
			for _, peer := range r.peers {
				if !slices.ContainsFunc(peer.db.Conflicts, func(other *onecabv1.Conflict) bool { return other.GetId() == conflict.GetId() }) {
					c.violate("agreement", "%s lacks the verdict %s", peer.name, conflict.GetId())
				}
			}
		}
	}
}

// nothingLost compares what each booking has come to with all that it ever was.
func (c *checker) nothingLost() {
	for _, h := range c.histories {
		final := h.latest
		byOperator := slices.ContainsFunc(h.writes, func(w write) bool { return w.Cancellation.Reason == booking.ByOperator })
		for _, w := range h.kept() {
			lost := func(promise, what string) {
				c.violate(promise, "%s: %v came to %v", what, version{w.Booking}, version{final})
			}
			switch {
			case !covers(final, w.Booking):
				lost("P6", "a write is lost")
			case w.State == booking.Completed && final.State != booking.Completed:
				lost("heal", "a completion is lost")
			case w.Began && !byOperator && (!final.Began || final.State == booking.Cancelled):
				lost("heal", "a begun ride is undone")
			case calledOff(w.Booking) && !calledOff(final) && !final.Began:
				lost("heal", "a cancellation is lost")
			case isCab(final) && !final.Began && gaveUp(w.Booking, assignments(final)[0]):
				lost("heal", "a released driver has the ride again")
			case isCab(w.Booking) && driverOf(w.Booking) != driverOf(final) && !c.wasTold(driverOf(w.Booking), final.ID):
				lost("P2", "a driver was not told")
			}
		}
	}
}

// gaveUp reports whether a version freed a driver from an assignment on purpose,
// rather than for silence.
func gaveUp(b *booking.Booking, assignment booking.Turn) bool {
	return slices.ContainsFunc(b.Turns, func(t booking.Turn) bool {
		return t.OfferID == assignment.OfferID && t.Driver == assignment.Driver &&
			(t.Outcome == booking.GaveUp || t.Outcome == booking.Overruled || t.Outcome == booking.Accepted && b.State == booking.Cancelled)
	})
}

func (c *checker) wasTold(driver string, id booking.ID) bool {
	owner, name := c.ownerOf(id.City, c.living()[0]), id.String()
	return slices.ContainsFunc(owner.db.Releases, func(r booking.Release) bool { return r.Driver == driver && r.Booking == name })
}

func (c *checker) noDoubles() {
	for i, h := range c.histories {
		for _, other := range c.histories[:i] {
			switch a, b := h.latest, other.latest; {
			case isActive(a) && isActive(b) && riderOf(a) == riderOf(b):
				c.violate("P4", "a heal left both %v and %v", version{a}, version{b})
			case isCab(a) && isCab(b) && driverOf(a) == driverOf(b):
				c.violate("P3", "a heal left both %v and %v", version{a}, version{b})
			}
		}
	}
}

// noRing checks that the winners whom duplicates name lead to a booking that is none.
func (c *checker) noRing() {
	winners := map[string]string{}
	for _, h := range c.histories {
		if winner := h.latest.Cancellation.SupersededBy; winner != "" {
			winners[h.latest.ID.String()] = winner
		}
	}
	for _, h := range c.histories {
		id := h.latest.Cancellation.SupersededBy
		for range len(winners) + 1 {
			id = winners[id]
		}
		if id != "" {
			c.violate("ring", "%v lost to bookings that cancelled each other", version{h.latest})
		}
	}
}
