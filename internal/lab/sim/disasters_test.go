package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/ownership"
)

// forgot notes what a restore or the loss of a region has cost.
func (c *checker) forgot(r *region) {
	c.failedOver = true // a restored region may write what it has written, or own what it gave away
	for _, h := range c.histories {
		for i := range h.writes {
			w := &h.writes[i]
			if w.region != r.name || !r.lost && r.holds(w.Booking) {
				continue
			}
			if w.forgotten = true; !slices.ContainsFunc(r.peers, func(peer *region) bool { return peer.holds(w.Booking) }) {
				w.atRisk, h.lostAt = true, c.clock()
				c.reached["write lost with its region"]++
			}
		}
	}
}

// holds reports whether a region has a version, or one that follows it.
func (r *region) holds(b *booking.Booking) bool {
	e := r.db.Entry(b.ID)
	return e.Booking != nil && slices.ContainsFunc(e.Versions(), func(held *booking.Booking) bool { return covers(held, b) })
}

// kept returns the writes that the promises keep.
func (h *history) kept() []write {
	return slices.DeleteFunc(slices.Clone(h.writes), func(w write) bool { return w.atRisk })
}

// lostLongAgo reports whether the provider may have forgotten the keys of a lost booking.
// To book it anew is beyond P5.
func (c *checker) lostLongAgo(id booking.ID) bool {
	h := c.byID[id]
	return h != nil && !h.lostAt.IsZero() && c.clock().Sub(h.lostAt) > time.Hour
}

// ceded checks that a handover loses nothing: its target has all that the owner does.
func (c *checker) ceded(m commit, cede *ledger.CedeCity, err error) {
	city, to := cede.Frozen.City, c.regions[cede.ToNumber-1]
	if errors.Is(err, ledger.ErrFreezeLapsed) {
		c.reached["lapsed freeze"]++
	}
	// The target may have taken the city by force meanwhile, or have been restored.
	if t := m.Tenures[city]; err != nil || t.Owner != to.name || t.TakenFrom != "" || to.restoredAt >= c.frozenAt[city] {
		return
	}
	if m.needsRecovery { // what it has got back of its lost writes reaches the others with its recovery
		return
	}
	for _, b := range m.find(func(e *ledger.Entry) bool { return e.Booking.ID.City == city }) {
		// What a third region wrote may have reached the owner since, and is on its way to the target.
		if writer := writerOf(b.Change.Epoch); (writer == m.number || writer == to.number) && !to.holds(b) {
			c.violate("handover", "%s gave %s to %s, which lacks %v", m.name, city, to.name, version{b})
		}
	}
}

// fenced checks a failover's word that the former owner writes no more.
func (c *checker) fenced(t ownership.Takeover) {
	c.reached["fenced at once"]++
	former := c.named(t.Before.Owner)
	if knows := former.db.Tenures[t.After.City].Epoch; knows < t.After.Epoch && !former.needsRecovery {
		c.violate("fence", "%s is said to be fenced by %d, but knows only of %d", former.name, t.After.Epoch, knows)
	}
}
