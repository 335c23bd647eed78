package sim

import (
	"context"

	"github.com/onecab/onecab/internal/core/ledger"
)

// operate gives one of a region's nodes an operator's order, if any takes calls. The
// result reports whether the order has ended, one way or the other.
func (r *region) operate(order func(context.Context, *node)) (ended func() bool) {
	n, done := r.anyNode(), false
	if n == nil {
		return func() bool { return true }
	}
	n.orders++
	n.Go(func() {
		ctx, cancel := n.WithTimeout(context.Background(), 30*second)
		defer cancel()
		order(ctx, n)
		n.orders--
		done = true
	})
	return func() bool { return done || !n.serving }
}

func (w *world) handOver() { w.orderHandover(pick(w.loop, cities), pick(w.loop, w.regions)) }

func (w *world) orderHandover(city string, to *region) {
	owner := w.ownerOf(city, pick(w.loop, w.living()))
	if to == owner {
		to = pick(w.loop, owner.peers)
	}
	owner.operate(func(ctx context.Context, n *node) {
		w.tell("%s is to hand %s to %s", owner.name, city, to.name)
		_, err := n.loops.Mover.HandOver(ctx, city, n.loops.Mesh.Peer(to.name))
		w.tell("%s's handover of %s to %s ends: %v", owner.name, city, to.name, err)
		if err == nil {
			w.reached["handover"]++
		}
	})
}

func (w *world) failOver() { w.orderFailover(pick(w.loop, cities), pick(w.loop, w.living())) }

// splitBrain takes a city from an owner that cannot hear of it.
func (w *world) splitBrain() {
	city := pick(w.loop, cities)
	owner := w.ownerOf(city, pick(w.loop, w.living()))
	w.cutOff(owner)
	w.orderFailover(city, pick(w.loop, owner.peers))
}

func (w *world) orderFailover(city string, to *region) (ended func() bool) {
	var known ledger.Tenure
	if w.oneIn(2) { // the operator has asked another region
		known = ledger.TenureFromWire(pick(w.loop, w.living()).db.Tenures[city].Wire())
		known.TakenFrom = ""
	}
	return to.operate(func(ctx context.Context, n *node) {
		if t, err := n.loops.Mover.Failover(ctx, city, known); err == nil && t.Fenced {
			w.check.fenced(t)
		}
	})
}

// repair does what the runbooks say after a storm: it recovers a restored region, and takes
// a lost one's cities. It reports whether there was nothing to do.
func (w *world) repair() (done bool) {
	done = true
	for _, r := range w.living() {
		if r.needsRecovery {
			done = false
			w.await(forever, r.operate(func(ctx context.Context, n *node) {
				_, skipped, err := n.loops.Mover.Recover(ctx, len(w.living()) < len(w.regions))
				w.tell("%s's recovery ends, without %v: %v", r.name, skipped, err)
				r.needsRecovery = err != nil || len(skipped) > len(w.regions)-len(w.living())
			}))
		}
		for _, city := range cities {
			if w.ownerOf(city, r).lost {
				done = false
				w.await(forever, w.orderFailover(city, pick(w.loop, w.living())))
			}
		}
	}
	return done
}
