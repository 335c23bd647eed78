package sim

import (
	"errors"
	"maps"
	"slices"

	"github.com/onecab/onecab/internal/core/ledger"
)

// The tasks here do the work of packages dispatch and reconcile, but rashly: they
// offer before the barrier and judge before the replay has ended. The server's
// own caution only saves work, and the ledger must be safe without it.

func (r *region) awaitsOffer(e ledger.Entry) bool { return e.Admitted && e.Booking.IsWaiting() }

func (r *region) dispatch(t *task) {
	for {
		t.await(forever, func() bool { return slices.ContainsFunc(r.db.Entries, r.awaitsOffer) })
		for _, b := range r.find(r.awaitsOffer) {
			driver := pick(t.loop, drivers)
			if b.Request.GetVehicleType() == probeVehicle {
				driver = probeDriver(b.Rider())
			}
			_ = r.commit(t, &ledger.Offer{ID: b.ID, Driver: driver, Cleared: r.cleared})
		}
		t.sleep(t.between(100*ms, 700*ms))
	}
}

func (r *region) applyDeadlines(t *task) {
	now := r.clock()
	for _, b := range r.find(func(e ledger.Entry) bool { return !e.Due.IsZero() && !e.Due.After(now) }) {
		_ = r.commit(t, &ledger.Expire{ID: b.ID, Heard: r.heardDriver[b.Driver()]})
	}
}

func (r *region) reconcile(t *task) {
	var waited ledger.Waits
	for {
		t.await(forever, func() bool { return len(r.db.Unsettled(r.Name)) > 0 })
		ids := r.db.Unsettled(r.Name)
		horizon, waiting := r.askHeads(t), ledger.Waits{}
		for chunk := range slices.Chunk(ids, 1+t.IntN(4)) {
			judge := &ledger.Judge{IDs: chunk, Horizon: horizon, Waited: waited}
			if errors.Is(r.commit(t, judge), ledger.ErrMidReplay) {
				r.w.reached["judging held back"]++
				t.await(silence, func() bool { return horizon.Reached(r.db.Cursors) })
				_ = r.commit(t, judge)
			}
			maps.Copy(waiting, judge.Waiting)
		}
		waited = waiting
		t.sleep(t.between(20*ms, 300*ms))
	}
}

func (r *region) askHeads(t *task) ledger.Horizon {
	horizon := ledger.Horizon{Heads: ledger.Cursors{}}
	for _, peer := range r.peers {
		if r.reaches(peer) && r.w.send(t, r, peer) {
			if head := peer.head(); r.w.send(t, peer, r) {
				horizon.Heads[peer.Name] = head
				continue
			}
		}
		horizon.Silent = append(horizon.Silent, peer.Number)
	}
	return horizon
}
