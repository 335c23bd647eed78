package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/onecab/onecab/internal/core/booking"
)

// AlarmUnreadable is the kind of alarm for a peer's data that had to be skipped.
const AlarmUnreadable = "UNREADABLE_RECORD"

// Apply applies records of other regions' logs, and moves their cursors.
type Apply struct {
	records []Record
	news    []News
}

// NewApply decodes records, so that the work is done before the log is locked.
func NewApply(records []Record) *Apply {
	c := &Apply{records: records, news: make([]News, len(records))}
	for i, r := range records {
		c.news[i] = ReadNews(r.Payload)
	}
	return c
}

func (c *Apply) want(tx *txn) {
	for _, news := range c.news {
		tx.wantNews(news)
	}
}

func (c *Apply) run(tx *txn) error {
	for i, r := range c.records {
		at := tx.Cursors[r.Region]
		switch {
		case r.Region == tx.Name, r.At.Compare(at) <= 0:
			continue // another node, or a fetch, was quicker
		case r.At.Incarnation != at.Incarnation, r.At.Position != at.Position+1:
			return ErrBehind
		case r.PreviousTag != at.Tag:
			return fmt.Errorf("%s: %w", r.Region, ErrDiverged)
		}
		tx.applyNews(c.news[i], r.Region, fmt.Sprintf("%s/%d", r.Region, r.At.Position), trailTo(r.Region, r.At))
		for _, t := range c.news[i].Tenures {
			tx.healSplits(r.Region, t)
		}
		tx.append(r)
	}
	return nil
}

func (tx *txn) wantNews(news News) {
	for _, b := range news.Versions {
		tx.wantBooking(b.ID)
		tx.wantNeighbours(b)
	}
}

func (tx *txn) applyNews(news News, peer, source string, record Trail) (fresh int) {
	if news.FetchEverything && tx.Fetching[peer].IsZero() {
		tx.fetchUntil(peer, notBegun)
	}
	for _, t := range news.Tenures {
		tx.learn(t)
	}
	for _, b := range news.Versions {
		if tx.applyVersion(b, record) {
			fresh++
			if record == nil {
				tx.noteUnlogged(b)
			}
		}
	}
	maps.Copy(tx.changes.encoded, news.encoded)
	tx.changes.Conflicts = append(tx.changes.Conflicts, news.Conflicts...)
	if len(news.Flaws) > 0 {
		message := fmt.Sprintf("%d of its items were skipped; the first: %v", len(news.Flaws), news.Flaws[0])
		tx.changes.Alarms = append(tx.changes.Alarms, Alarm{AlarmUnreadable, source, message})
	}
	return fresh
}

// applyVersion takes in a version written elsewhere, and reports whether it was news.
// It judges nothing: a booking that looks active now may end further down the log.
func (tx *txn) applyVersion(b *booking.Booking, record Trail) bool {
	s := tx.find(b.ID)
	if s == nil {
		s = &slot{}
	} else if slices.ContainsFunc(s.Versions(), func(known *booking.Booking) bool { return known.Supersedes(b) }) {
		return false
	}
	// Only a successor replaces the version in use, however far a rival has come. An
	// owner that wrote on two sides of a fork would count one write twice, and the
	// revisions that clients see would go back.
	s.Rivals = slices.DeleteFunc(slices.Clone(s.Rivals), b.Supersedes)
	if s.Booking == nil || b.Supersedes(s.Booking) {
		s.Entry = Entry{Booking: b, Rivals: s.Rivals, Trail: s.Trail}
	} else {
		s.Rivals = append(s.Rivals, b)
	}
	s.Trail = s.Trail.then(record)
	tx.touch(s)
	for _, other := range tx.neighbours(s) {
		if other.Admitted && !other.Contested {
			other.Contested = true
			tx.touch(other)
		}
	}
	return true
}

// neighbours returns the other active bookings of s's rider, and the other cabs
// of its driver.
func (tx *txn) neighbours(s *slot) (others []*slot) {
	if s.Booking.IsActive() {
		others = tx.activeOf(s.Booking.Rider())
	}
	if s.Booking.IsCab() {
		others = append(others, tx.cabsOf(s.Booking.Driver())...)
	}
	return slices.DeleteFunc(others, func(other *slot) bool { return other == s })
}

func (tx *txn) cabsOf(driver string) []*slot {
	return where(tx.engaging(driver), (*booking.Booking).IsCab)
}
