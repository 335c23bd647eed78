package sim

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// checker sees every commit of every region. It reads the fields of versions, and
// calls none of the rules that it checks.
type checker struct {
	*world
	histories []*history
	byID      map[booking.ID]*history
	answers   map[request]booking.ID

	// What has happened since the last heal, and weakens a promise until the next.
	failedOver, barrierFailed bool

	frozenAt map[string]time.Duration // when each city's last handover began
	// clockError is the most by which a node has misjudged another region's clock.
	clockError time.Duration
}

type request struct{ rider, key, city string }

// history is every version of a booking that any region wrote, oldest first.
type history struct {
	began    time.Time // by the true clock
	writes   []write
	latest   *booking.Booking // meaningless from a failover to its heal
	vanished bool
	lostAt   time.Time // when a write was last put at risk
}

func (h *history) wasReviewed() bool {
	return slices.ContainsFunc(h.writes, func(w write) bool { return w.State == booking.UnderReview })
}

type write struct {
	*booking.Booking
	region string
	at     ledger.Cursor
	// forgotten says that its region was restored to a time before it, or is lost. If no
	// other region held it then, it is also atRisk: no promise keeps it.
	forgotten, atRisk bool
}

// commit is one stored batch.
type commit struct {
	*region
	before   epochs
	commands []ledger.Command
	errs     []error
	*ledger.Changes
}

// epochs holds a region's highest known epoch of each of the cities.
type epochs [3]booking.Epoch

func newChecker(w *world) *checker {
	return &checker{world: w, byID: map[booking.ID]*history{}, answers: map[request]booking.ID{}, frozenAt: map[string]time.Duration{}}
}

func (c *checker) beforeCommit(r *region) (known epochs) {
	for i, city := range cities {
		known[i] = r.db.Tenures[city].Epoch
	}
	return known
}

// barrierMayFail notes that a barrier timed out, or that some node does not reach a peer.
func (c *checker) barrierMayFail() { c.barrierFailed = true }

func (c *checker) acknowledged(order booking.Order, b *booking.Booking) {
	asked := request{order.Request.GetRiderId(), order.Request.GetIdempotencyKey(), order.ID.City}
	if got := (request{riderOf(b), b.Request.GetIdempotencyKey(), b.ID.City}); got != asked {
		c.violate("P1", "%v was answered with %v", asked, version{b})
	}
	if id, answered := c.answers[asked]; answered && id != b.ID {
		c.violate("P1", "%v was answered with both %s and %s", asked, id, b.ID)
	}
	c.answers[asked] = b.ID
	// nothingLost sees to it that what is in a log is kept.
	if h := c.byID[b.ID]; h == nil || !slices.ContainsFunc(h.writes, func(w write) bool { return sameWrite(w.Booking, b) }) {
		c.violate("P6", "%v was acknowledged but is in no log", version{b})
	}
}

func (c *checker) committed(m commit) {
	for _, record := range m.Records {
		if record.Region == m.name {
			c.logged(m, record)
		}
	}
	for _, u := range m.Updates {
		before, after := u.Before.Booking, u.After.Booking
		if before != nil && !covers(after, before) {
			c.violate("revisions", "%s went from %v back to %v", m.name, version{before}, version{after})
		}
		c.keptItsTime(m, u.After)
		if len(u.After.Rivals) > 0 && !c.failedOver {
			c.violate("no fork", "%s holds rivals of %v with no failover", m.name, version{after})
		}
	}
	for i, command := range m.commands {
		switch command := command.(type) {
		case *ledger.Book:
			c.bookAnswered(m, command, m.errs[i])
		case *ledger.FreezeCity:
			if m.errs[i] == nil {
				c.frozenAt[command.City] = c.now
			}
		case *ledger.CedeCity:
			c.ceded(m, command, m.errs[i])
		case *ledger.Judge:
			for _, v := range command.Verdicts {
				c.judged(m, command.Horizon, v)
			}
			if len(command.Waiting) > 0 {
				c.reached["booking in doubt"]++
			}
		}
		if ledger.Fenced(m.errs[i]) {
			c.reached["fenced write"]++
		}
	}
	if len(m.Alarms) > 0 {
		c.violate("storage", "%s raised %v", m.name, m.Alarms)
	}
}

// logged reads a region's new record, as its peers will.
func (c *checker) logged(m commit, record ledger.Record) {
	news := ledger.ReadNews(record.Payload)
	for _, t := range news.Tenures {
		c.tell("%s knows that %s owns %s at %d", m.name, t.Owner, t.City, t.Epoch)
		if t.TakenFrom != "" && t.Owner == m.name {
			c.reached["failover"]++
			c.failedOver = true
		}
	}
	for _, b := range news.Versions {
		h := c.byID[b.ID]
		if h == nil {
			h = &history{began: c.clock()}
			c.byID[b.ID], c.histories = h, append(c.histories, h)
		} else if h.vanished {
			h.vanished, h.latest, c.histories = false, nil, append(c.histories, h)
		}
		// An owner logs a version again when it admits it.
		if !slices.ContainsFunc(h.writes, func(w write) bool { return sameWrite(w.Booking, b) }) {
			c.written(m, h, b)
			h.writes, h.latest = append(h.writes, write{Booking: b, region: m.name, at: record.At}), b
		}
	}
}

// written checks a new version against all that went before.
func (c *checker) written(m commit, h *history, b *booking.Booking) {
	c.tell("%s writes %v", m.name, version{b})
	epoch := b.Change.Epoch
	if known := m.before[slices.Index(cities, b.ID.City)]; epoch < known || writerOf(epoch) != m.number {
		c.violate("fence", "%s wrote %v under %d, knowing of %d", m.name, version{b}, epoch, known)
	}
	if latest := b.Vector[len(b.Vector)-1].Epoch; latest > epoch {
		c.violate("fence", "%s wrote %v under %d, on top of a write under %d", m.name, version{b}, epoch, latest)
	}
	for _, w := range h.writes {
		if w.Change.Epoch == epoch && !w.forgotten && writesUnder(epoch, w.Booking) >= writesUnder(epoch, b) {
			c.violate("revisions", "%v counts a write that %v has counted", version{b}, version{w.Booking})
		}
	}
	if h.latest != nil && !c.failedOver && !covers(b, h.latest) {
		c.violate("no fork", "%v ignores %v with no failover", version{b}, version{h.latest})
	}
	if len(assignments(b)) > 1 {
		c.violate("P2", "%v has the drivers %v", version{b}, assignments(b))
	}
	if b.Change.Kind == booking.ChangeBooked || b.Change.Kind == booking.ChangeAssigned {
		c.tookPlace(m, b)
	}
	if isCab(b) && !c.failedOver && !c.barrierFailed {
		c.reached["cab under P4"]++
		for _, other := range c.histories {
			// Two rides that both began before may leave their reviews at once. No cab is
			// sent, and a verdict follows.
			if other != h && other.latest != nil && isCab(other.latest) && riderOf(other.latest) == riderOf(b) && (!h.wasReviewed() || !other.wasReviewed()) {
				c.violate("P4", "links are up, yet there are both %v and %v", version{b}, version{other.latest})
			}
		}
	}
}

// tookPlace checks that a region gave away no rider or driver whom it knew to be
// taken, by a booking that the batch left as it was.
func (c *checker) tookPlace(m commit, b *booking.Booking) {
	for _, e := range m.db.Entries {
		switch other := e.Booking; {
		case !isActive(other) || m.changed(other.ID):
		case riderOf(other) == riderOf(b) && (!isCab(b) || isCab(other)):
			c.violate("P4", "%s wrote %v, knowing of %v", m.name, version{b}, version{other})
		case isCab(b) && isCab(other) && driverOf(other) == driverOf(b):
			c.violate("P3", "%s wrote %v, knowing of %v", m.name, version{b}, version{other})
		}
	}
}

func (m commit) changed(id booking.ID) bool {
	return slices.ContainsFunc(m.Updates, func(u ledger.Update) bool {
		return u.After.Booking.ID == id && u.After.Booking != u.Before.Booking
	})
}

// bookAnswered checks that a region refuses a booking only for a reason.
func (c *checker) bookAnswered(m commit, book *ledger.Book, err error) {
	var (
		id         = book.Order.ID
		busy       *booking.RiderBusyError
		notOwner   *ledger.NotOwnerError
		frozen     *ledger.FrozenError
		reasonable bool
	)
	switch {
	case err == nil:
		reasonable = true
		if book.Replayed {
			c.reached["replayed key"]++
		}
	case errors.As(err, &busy):
		other := m.db.Entry(busy.Active).Booking
		reasonable = riderOf(other) == book.Order.Request.GetRiderId() && (isActive(other) || m.changed(other.ID))
	case errors.As(err, &notOwner):
		// One batch may lose the city and take it back.
		known := m.before[slices.Index(cities, id.City)]
		reasonable = notOwner.Tenure.Epoch >= known && writerOf(notOwner.Tenure.Epoch) != m.number
	case errors.As(err, &frozen):
		reasonable = m.Time.Before(frozen.Tenure.FrozenUntil)
	case errors.Is(err, booking.ErrKeyReused):
		reasonable = slices.ContainsFunc(m.db.Entries, func(e ledger.Entry) bool {
			b := e.Booking
			return b.ID.Digest == id.Digest && (b.ID != id || b.Request.GetVehicleType() != book.Order.Request.GetVehicleType() || m.changed(id))
		})
	}
	if !reasonable {
		c.violate("P7", "%s refused a booking in %s: %v", m.name, id.City, err)
	}
}

// judged checks that nothing lost to a booking that the judge could know had ended.
func (c *checker) judged(m commit, horizon ledger.Horizon, v booking.Verdict) {
	c.tell("%s judges for %v against %v: %s", m.name, version{v.Winner}, version{v.Loser}, v.Why)
	c.reached[v.Rule.String()]++
	if v.NeedsOperator {
		c.reached["verdict for an operator"]++
	}
	if strings.Contains(v.Why, "cannot be heard") {
		c.reached["booking that yields"]++
	}
	if v.Rule == booking.ForkRule {
		return
	}
	owner := m.After.Tenures[v.Winner.ID.City].Epoch
	foreign := writerOf(owner) != m.number && writerOf(m.before[slices.Index(cities, v.Winner.ID.City)]) != m.number
	for _, w := range c.byID[v.Winner.ID].writes {
		final := w.State == booking.Completed || calledOff(w.Booking) && !v.Winner.Began // whatever a fork holds
		if w.forgotten || isActive(w.Booking) || !final && !covers(w.Booking, v.Winner) {
			continue
		}
		ender := writerOf(w.Change.Epoch)
		_, asked := horizon.Heads[w.region]
		switch {
		case ender != m.number && !asked && !slices.Contains(horizon.Silent, ender):
			c.violate("replay", "%s had %v lose to %v without asking %s, which had written %v",
				m.name, version{v.Loser}, version{v.Winner}, w.region, version{w.Booking})
		case w.at.Compare(horizon.Heads[w.region]) <= 0:
			c.violate("replay", "%s had %v lose to %v, though the log of %s held %v",
				m.name, version{v.Loser}, version{v.Winner}, w.region, version{w.Booking})
		case foreign && slices.Contains(horizon.Silent, ender) && (ender == writerOf(owner) || ender == writerOf(v.Winner.Change.Epoch)):
			c.violate("doubt", "%s had %v lose to %v without hearing %s, which had written %v",
				m.name, version{v.Loser}, version{v.Winner}, w.region, version{w.Booking})
		}
	}
}
