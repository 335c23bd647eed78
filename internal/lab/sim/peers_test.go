package sim

import (
	"errors"
	"maps"
	"slices"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/testkit/memstore"
)

// The tasks here put the ledger's commands in the order that packages peer,
// replication and ownership do.

const barrierTimeout = second

func (r *region) reaches(peer *region) bool { return r.w.now-r.heardPeer[peer] < silence }

func (r *region) hasApplied(peer *region, head ledger.Cursor) bool {
	return r.db.Cursors[peer.Name].Compare(head) >= 0
}

// ping swaps tenures, which thereby overtake the logs.
func (r *region) ping(t *task, peer *region) {
	for ; ; t.sleep(t.between(500*ms, second)) {
		if r.announce(t, peer) && peer.announce(t, r) {
			r.heardPeer[peer] = t.now
		}
	}
}

func (r *region) announce(t *task, to *region) bool {
	var higher []ledger.Tenure
	for _, city := range cities {
		if known := r.db.Tenures[city]; known.Epoch > to.db.Tenures[city].Epoch {
			higher = append(higher, ledger.TenureFromWire(known.Wire()))
		}
	}
	return r.w.send(t, r, to) && (higher == nil || to.commit(t, &ledger.Learn{Tenures: higher}) == nil)
}

// follow keeps a peer's log applied, a few records at a time. A stream flows as
// long as its own direction is open.
func (r *region) follow(t *task, peer *region) {
	stream := r.w.links[route{peer, r}]
	for {
		t.await(forever, func() bool { return !stream.cut && peer.serving && !r.hasApplied(peer, peer.head()) })
		if _, err := r.pull(t, peer, peer, r.db.Cursors[peer.Name]); errors.Is(err, ledger.ErrBehind) && r.w.send(t, r, peer) {
			r.fetchEverything(t, peer)
		}
	}
}

// pull applies the next records of an author's log, as a peer holds them.
func (r *region) pull(t *task, peer, author *region, after ledger.Cursor) (ledger.Cursor, error) {
	records, err := peer.db.Records(author.Name, after, 1+t.IntN(6))
	if err == nil && !r.w.send(t, peer, r) {
		return after, errNoAnswer
	}
	if err == nil {
		after, err = records[len(records)-1].At, r.commit(t, ledger.NewApply(records))
	}
	if errors.Is(err, ledger.ErrDiverged) {
		r.w.violate("agreement", "%s takes the intact log of %s for rewritten", r.Name, author.Name)
	}
	return after, err
}

// fetch applies what a peer holds from beyond our cursors, whoever wrote it.
func (r *region) fetch(t *task, peer *region) bool {
	ours := maps.Clone(r.db.Cursors)
	if !r.w.send(t, r, peer) {
		return false
	}
	theirs := maps.Clone(peer.db.Cursors)
	for _, author := range r.peers {
		for at := ours[author.Name]; at.Compare(theirs[author.Name]) < 0; {
			if r.breaksOff(t) {
				return false
			}
			var err error
			if at, err = r.pull(t, peer, author, at); err != nil {
				return errors.Is(err, ledger.ErrBehind) && r.fetchEverything(t, peer)
			}
		}
	}
	return true
}

// breaksOff decides, between two messages of a fetch, whether it stalls and fails.
func (r *region) breaksOff(t *task) bool {
	if !r.w.stormy || !t.oneIn(12) {
		return false
	}
	r.w.reached["fetch broken off"]++
	t.sleep(t.between(0, silence))
	return true
}

// tendSplits has a peer relay the log of a former owner that is out of reach, and
// heals the peer's own splits if a fetch led past the record that would have.
func (r *region) tendSplits(t *task, peer *region) {
	lost := func(s ledger.Split) bool {
		former := r.w.regions[slices.Index(regionNames, s.Former)]
		return !r.reaches(former) && !r.hasApplied(former, peer.db.Cursors[s.Former])
	}
	over := func(s ledger.Split) bool { return s.Former == peer.Name && peer.db.Tenures[s.City].Epoch >= s.Epoch }
	for ; ; t.sleep(t.between(400*ms, second)) {
		t.await(forever, func() bool { return len(r.db.Splits) > 0 })
		if r.reaches(peer) && slices.ContainsFunc(r.db.Splits, lost) {
			r.w.reached["relay"]++
			r.fetch(t, peer)
		}
		if known := peer.db.Tenures.Sorted(); slices.ContainsFunc(r.db.Splits, over) && r.exchange(t, peer, ledger.Cursor{}) {
			_ = r.commit(t, &ledger.Adopt{From: peer.Name, Tenures: known, Partial: true})
		}
	}
}

// fetchEverything reads each page when it is sent, so pages are of different ages.
func (r *region) fetchEverything(t *task, peer *region) bool {
	const perPage = 4
	r.w.reached["fetch of everything"]++
	adopt := &ledger.Adopt{From: peer.Name, Cursors: maps.Clone(peer.db.Cursors), Tenures: peer.db.Tenures.Sorted()}
	deliver := func(c ledger.Command) bool { return !r.breaksOff(t) && r.w.send(t, peer, r) && r.commit(t, c) == nil }
	for from := 0; from < len(peer.db.Entries); from += perPage {
		page, err := memstore.Page(peer.db.Entries[from:min(from+perPage, len(peer.db.Entries))])
		if err != nil {
			r.w.violate("storage", "%s cannot send its bookings: %v", peer.Name, err)
		}
		if !deliver(&ledger.Absorb{From: peer.Name, News: ledger.ReadNews(page)}) {
			return false
		}
	}
	last := ledger.News{Conflicts: slices.Clone(peer.db.Conflicts), Tenures: adopt.Tenures}
	return deliver(&ledger.Absorb{From: peer.Name, News: last}) && deliver(adopt)
}

// passBarriers clears the region's log for offers whenever a booking needs that.
func (r *region) passBarriers(t *task) {
	uncleared := func(e ledger.Entry) bool { return e.Position > r.cleared && r.awaitsOffer(e) }
	for {
		t.await(forever, func() bool { return slices.ContainsFunc(r.db.Entries, uncleared) })
		head, passed, asked := r.head(), 0, 0
		for _, peer := range r.peers {
			if r.reaches(peer) {
				asked++
				r.launch(func(t *task) {
					if r.exchange(t, peer, head) {
						passed++
						t.notify()
					}
				})
			}
		}
		t.await(barrierTimeout, func() bool { return passed == asked })
		r.w.check.barrierEnded(r, passed == len(r.peers))
		r.cleared = head.Position
	}
}

func (r *region) exchange(t *task, peer *region, ours ledger.Cursor) bool {
	if !r.w.send(t, r, peer) || !t.await(barrierTimeout, func() bool { return peer.hasApplied(r, ours) }) {
		return false
	}
	theirs := peer.head()
	return r.w.send(t, peer, r) && t.await(barrierTimeout, func() bool { return r.hasApplied(peer, theirs) })
}

// handOver leaves it to Cede to notice that the freeze has lapsed.
func (r *region) handOver(t *task, city string, to *region) {
	freeze := &ledger.Freeze{City: city}
	if r.commit(t, freeze) != nil {
		return
	}
	r.w.tell("%s freezes %s for %s", r.Name, city, to.Name)
	if !r.w.send(t, r, to) || !to.fetch(t, r) || !r.w.send(t, to, r) {
		_ = r.commit(t, &ledger.Thaw{Frozen: freeze.Frozen})
		return
	}
	if t.oneIn(6) {
		t.sleep(t.between(ledger.MaxFreeze-second, ledger.MaxFreeze+second)) // the node is paused
	}
	switch err := r.commit(t, &ledger.Cede{Frozen: freeze.Frozen, To: to.Name, ToNumber: to.Number}); {
	case err == nil:
		r.w.reached["handover"]++
		r.announce(t, to)
	case errors.Is(err, ledger.ErrFreezeLapsed):
		r.w.reached["lapsed freeze"]++
	}
}

func (r *region) takeOver(t *task, city string) {
	for _, peer := range r.peers {
		if r.reaches(peer) {
			r.fetch(t, peer)
		}
	}
	_ = r.commit(t, &ledger.Take{City: city})
}
