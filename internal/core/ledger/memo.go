package ledger

import (
	"slices"

	"github.com/onecab/onecab/internal/core/booking"
)

// Memo remembers what a Source answered for some keys, and keeps that current through
// later batches. It is true only for as long as it is told of every change to the
// region. A nil Memo remembers nothing.
type Memo struct {
	entries map[booking.ID]Entry
	// A key is here only with all its entries.
	digests map[booking.Digest][]booking.ID
	riders  map[string][]booking.ID
	drivers map[string][]booking.ID
}

// NewMemo returns an empty Memo.
func NewMemo() *Memo {
	return &Memo{map[booking.ID]Entry{}, map[booking.Digest][]booking.ID{}, map[string][]booking.ID{}, map[string][]booking.ID{}}
}

// Len counts the keys that it knows.
func (m *Memo) Len() int { return len(m.digests) + len(m.riders) + len(m.drivers) }

// Recall returns the entries for the keys that it knows, and the other keys.
func (m *Memo) Recall(keys Keys) (entries []Entry, unknown Keys) {
	if m == nil {
		return nil, keys
	}
	entries = make([]Entry, 0, len(keys.Digests))
	gather := func(ids []booking.ID) {
		for _, id := range ids {
			entries = append(entries, m.entries[id])
		}
	}
	unknown = Keys{recall(m.digests, keys.Digests, gather), recall(m.riders, keys.Riders, gather), recall(m.drivers, keys.Drivers, gather)}
	return entries, unknown
}

func recall[K comparable](index map[K][]booking.ID, keys []K, found func([]booking.ID)) (unknown []K) {
	for _, key := range keys {
		if ids, known := index[key]; known {
			found(ids)
		} else {
			unknown = append(unknown, key)
		}
	}
	return unknown
}

// Learn notes a Source's whole answer for some keys.
func (m *Memo) Learn(keys Keys, entries []Entry) {
	if m == nil {
		return
	}
	begin(m.digests, keys.Digests)
	begin(m.riders, keys.Riders)
	begin(m.drivers, keys.Drivers)
	for _, e := range entries {
		m.put(e)
	}
}

func begin[K comparable](index map[K][]booking.ID, keys []K) {
	for _, key := range keys {
		index[key] = nil
	}
}

// Follow applies the changes of a batch that has been stored.
func (m *Memo) Follow(c *Changes) {
	if m == nil {
		return
	}
	if len(c.Lost) > 0 { // which changes entries that are not among the updates
		*m = *NewMemo()
	}
	for _, u := range c.Updates {
		m.put(u.After)
	}
}

func (m *Memo) put(e Entry) {
	b := e.Booking
	if old, held := m.entries[b.ID]; held {
		file(m.drivers, old.Booking.Engaged(), b.ID, false)
	}
	byDigest, byRider, byDriver := file(m.digests, b.ID.Digest, b.ID, true), file(m.riders, b.Rider(), b.ID, b.IsActive()), file(m.drivers, b.Engaged(), b.ID, true)
	if byDigest || byRider || byDriver {
		m.entries[b.ID] = e
	} else {
		delete(m.entries, b.ID)
	}
}

// file puts an ID under a key or takes it out, if the key is known. It reports
// whether the ID is there now.
func file[K comparable](index map[K][]booking.ID, key K, id booking.ID, belongs bool) bool {
	ids, known := index[key]
	switch i := slices.Index(ids, id); {
	case known && belongs && i < 0:
		index[key] = append(ids, id)
	case !belongs && i >= 0:
		index[key] = slices.Delete(ids, i, i+1)
	}
	return known && belongs
}
