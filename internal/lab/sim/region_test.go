package sim

import (
	"context"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
)

// region is a database and a Redis, which outlive a crash, and the nodes that run on them.
type region struct {
	w      *world
	name   string
	number int32
	peers  []*region // that are not lost

	db    *memstore.DB
	redis *redis
	size  int
	nodes []*node

	offset time.Duration // of the region's clock, for the whole schedule
	skew   time.Duration // on top of that, which steps

	backup        *memstore.DB
	restoredAt    time.Duration
	needsRecovery bool
	lost          bool // for good
}

func newRegion(w *world, name string, number int32) *region {
	r := &region{w: w, name: name, number: number, db: memstore.NewDB(), size: pick(w.loop, []int{1, 1, 2})}
	r.offset = pick(w.loop, []time.Duration{0, 0, 3 * second, 200 * second, -200 * second})
	r.redis = newRedis(r)
	return r
}

func (r *region) clock() time.Time      { return r.w.clock().Add(r.offset + r.skew) }
func (r *region) head() ledger.Cursor   { return r.db.Cursors[r.name] }
func (r *region) owns(city string) bool { return r.db.Tenures[city].Owner == r.name }

// startNodes starts those that do not run.
func (r *region) startNodes() {
	for _, id := range []string{"1", "2"}[:r.size] {
		if !r.lost && !slices.ContainsFunc(r.nodes, func(n *node) bool { return n.id == id }) {
			r.nodes = append(r.nodes, startNode(r, id))
		}
	}
}

func (r *region) crash() {
	for len(r.nodes) > 0 {
		r.nodes[0].crash()
	}
}

// anyNode returns a node that takes calls, or nil.
func (r *region) anyNode() *node {
	serving := slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return !n.serving })
	if len(serving) == 0 {
		return nil
	}
	return pick(r.w.loop, serving)
}

// commit runs a caller's command.
func (r *region) commit(command ledger.Command) error {
	if n := r.anyNode(); n != nil {
		return n.Commit(context.Background(), command)
	}
	return errNoAnswer
}

// find returns the region's bookings that match, whoever owns them.
func (r *region) find(match func(*ledger.Entry) bool) (found []*booking.Booking) {
	for i := range r.db.Entries {
		if e := &r.db.Entries[i]; match(e) {
			found = append(found, e.Booking)
		}
	}
	return found
}
