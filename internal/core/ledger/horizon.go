package ledger

import (
	"errors"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
)

// maxDoubt is the longest that a booking in doubt waits for a silent region.
const maxDoubt = 15 * time.Second

// ErrMidReplay means that a log is still being replayed, so it is too early to judge.
var ErrMidReplay = errors.New("a peer's log is in the middle of a replay")

// Horizon is what a region has heard from each peer, after it found some bookings
// unsettled and before it judges them.
type Horizon struct {
	// Heads are what peers reported. Their logs must be applied that far.
	Heads Cursors
	// Silent are the numbers of the other peers. What is held of their logs may stop
	// anywhere, however it came: by a stream that broke, a relay or a page.
	Silent []int32
}

// Reached reports whether a region with these cursors has applied all that was reported.
func (h Horizon) Reached(cursors Cursors) bool {
	for region, head := range h.Heads {
		if cursors[region].Compare(head) < 0 {
			return false
		}
	}
	return true
}

// doubts reports whether a booking that looks active may have ended in writes that
// cannot be had just now. Such a booking wins no verdict.
func (h Horizon) doubts(tx *txn, s *slot) bool {
	return len(h.Silent) > 0 && h.restsOnSilentLog(tx, s) || tx.mayHaveEndedBeforeRestore(s)
}

func (h Horizon) restsOnSilentLog(tx *txn, s *slot) bool {
	owner := tx.Tenures[s.Booking.ID.City].Epoch.RegionNumber()
	return slices.ContainsFunc(s.Versions(), func(b *booking.Booking) bool {
		if s.Admitted && b == s.Booking {
			return false
		}
		// In another region's city only a version by the owner counts: it may have read
		// more of a silent log than this region has.
		writer := b.Change.Epoch.RegionNumber()
		return slices.Contains(h.Silent, writer) || owner != tx.Number && writer != owner
	})
}

// mayHaveEndedBeforeRestore reports whether a restored region's fetch broke off after it brought
// back a booking that the region made later than s, and would not have while s stood.
func (tx *txn) mayHaveEndedBeforeRestore(s *slot) bool {
	return tx.hasUnfinishedFetch() && slices.ContainsFunc(tx.neighbours(s), func(other *slot) bool {
		b := other.Booking
		return !other.Admitted && b.Created.After(s.Booking.Created) &&
			b.CreatedEpoch.RegionNumber() == tx.Number && s.Booking.CreatedEpoch.RegionNumber() == tx.Number && b.Rider() == s.Booking.Rider()
	})
}

// doubtLimit is how long a booking may stay in doubt. It is short enough to leave a ride
// that waits behind that booking most of its time to find a driver.
func (r *Region) doubtLimit(id booking.ID) time.Duration {
	return min(r.limits(id).Matching/8, maxDoubt)
}
