package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
)

// txn is the working set of one batch: the entries that it has read, as its
// commands so far have left them.
type txn struct {
	*Region
	State
	now    time.Time
	source Source
	err    error // the first failure to read or encode, which voids the batch

	wanted   Keys
	byDigest index[booking.Digest]
	byRider  index[string]
	byDriver index[string]
	dirty    []*slot

	outbox  outbox
	changes Changes
}

// slot holds an entry as it is now, and as it is stored.
type slot struct {
	Entry
	stored Entry
	dirty  bool
}

// index finds the slots that are, or once in this batch were, under a key.
type index[K comparable] map[K]bucket

type bucket struct {
	slots  []*slot
	wanted bool // the source has been asked for this key, or is about to be
}

func (ix index[K]) want(key K, queue *[]K) []*slot {
	b := ix[key]
	if !b.wanted {
		b.wanted = true
		ix[key] = b
		*queue = append(*queue, key)
	}
	return b.slots
}

func (ix index[K]) add(key K, s *slot) {
	if b := ix[key]; !slices.Contains(b.slots, s) {
		b.slots = append(b.slots, s)
		ix[key] = b
	}
}

func newTxn(r *Region, source Source, size int) *txn {
	return &txn{
		Region:   r,
		source:   source,
		byDigest: make(index[booking.Digest], size),
		byRider:  make(index[string], size),
		byDriver: index[string]{},
		changes:  Changes{Cursors: Cursors{}, Tenures: Tenures{}, encoded: make(encodings, size)},
	}
}

// wantBooking asks for an entry, and returns it if it is loaded already.
func (tx *txn) wantBooking(id booking.ID) *slot {
	return inCity(tx.byDigest.want(id.Digest, &tx.wanted.Digests), id.City)
}

func (tx *txn) wantRider(rider string)   { tx.byRider.want(rider, &tx.wanted.Riders) }
func (tx *txn) wantDriver(driver string) { tx.byDriver.want(driver, &tx.wanted.Drivers) }

// wantNeighbours asks for the bookings that could conflict with b.
func (tx *txn) wantNeighbours(b *booking.Booking) {
	if b.IsActive() {
		tx.wantRider(b.Rider())
	}
	if b.IsCab() {
		tx.wantDriver(b.Driver())
	}
}

func (tx *txn) takeWanted() Keys {
	keys := tx.wanted
	tx.wanted = Keys{}
	return keys
}

func (tx *txn) loadWanted() {
	if w := tx.wanted; len(w.Digests)+len(w.Riders)+len(w.Drivers) == 0 || tx.err != nil {
		return
	}
	entries, err := tx.source.Load(tx.takeWanted())
	tx.fail(err)
	tx.add(entries)
}

func (tx *txn) fail(err error) { tx.err = cmp.Or(tx.err, err) }

func (tx *txn) add(entries []Entry) {
	for _, e := range entries {
		if id := e.Booking.ID; inCity(tx.byDigest[id.Digest].slots, id.City) == nil {
			s := &slot{Entry: e, stored: e}
			if slices.Contains(tx.changes.Lost, id.City) {
				s.Entry = e.Disowned()
			}
			tx.index(s)
		}
	}
}

func (tx *txn) index(s *slot) {
	b := s.Booking
	tx.byDigest.add(b.ID.Digest, s)
	tx.byRider.add(b.Rider(), s)
	if driver := b.Engaged(); driver != "" {
		tx.byDriver.add(driver, s)
	}
}

func inCity(slots []*slot, city string) *slot {
	if i := slices.IndexFunc(slots, func(s *slot) bool { return s.Booking.ID.City == city }); i >= 0 {
		return slots[i]
	}
	return nil
}

// underKey returns the entries of one rider and key, in every city.
func (tx *txn) underKey(digest booking.Digest) []*slot {
	tx.byDigest.want(digest, &tx.wanted.Digests)
	tx.loadWanted()
	return tx.byDigest[digest].slots
}

// find returns a booking's entry as it stands, or nil.
func (tx *txn) find(id booking.ID) *slot { return inCity(tx.underKey(id.Digest), id.City) }

// entry is find for a command that acts on the booking, and so needs its deadlines
// on the region's clock even before it is admitted.
func (tx *txn) entry(id booking.ID) *slot {
	s := tx.find(id)
	if s != nil {
		tx.retime(s)
	}
	return s
}

// activeOf returns a rider's active bookings, whoever owns them.
func (tx *txn) activeOf(rider string) []*slot {
	tx.wantRider(rider)
	tx.loadWanted()
	return where(tx.byRider[rider].slots, (*booking.Booking).IsActive)
}

// engaging returns the offers, cabs and reviews that hold a driver.
func (tx *txn) engaging(driver string) []*slot {
	tx.wantDriver(driver)
	tx.loadWanted()
	return where(tx.byDriver[driver].slots, func(b *booking.Booking) bool { return b.Engaged() == driver })
}

func where(slots []*slot, keep func(*booking.Booking) bool) []*slot {
	return slices.DeleteFunc(slices.Clone(slots), func(s *slot) bool { return !keep(s.Booking) })
}

func bookingsOf(slots []*slot) []*booking.Booking {
	bookings := make([]*booking.Booking, len(slots))
	for i, s := range slots {
		bookings[i] = s.Booking
	}
	return bookings
}

// touch marks a changed slot for storing.
func (tx *txn) touch(s *slot) {
	tx.index(s)
	if !s.dirty {
		s.dirty = true
		tx.dirty = append(tx.dirty, s)
	}
}

// write makes next, a version that this region made, the current one, and logs it.
func (tx *txn) write(s *slot, next *booking.Booking) {
	if next == s.Booking {
		return
	}
	s.Booking = next
	if s.Admitted {
		tx.schedule(s, time.Time{})
	}
	tx.touch(s)
	s.Trail = s.Trail.then(tx.nextRecord())
	tx.logVersion(next)
}

// schedule notes when an admitted entry next needs the region's own work.
func (tx *txn) schedule(s *slot, heard time.Time) {
	if s.Due, s.PayAt = s.Booking.Due(tx.limits(s.Booking.ID), heard), (time.Time{}); s.Booking.NeedsPayment() {
		s.PayAt = tx.now
	}
}

// seal turns the working set into changes.
func (tx *txn) seal() {
	tx.flush()
	tx.changes.Time, tx.changes.After = tx.now, tx.State
	tx.changes.Updates = make([]Update, len(tx.dirty))
	for i, s := range tx.dirty {
		tx.changes.Updates[i] = Update{s.stored, s.Entry}
		var told []booking.Release
		if s.stored.Booking != nil {
			told = s.stored.Booking.Releases()
		}
		for _, r := range s.Booking.Releases() {
			if !slices.Contains(told, r) {
				tx.changes.Releases = append(tx.changes.Releases, r)
			}
		}
	}
}
