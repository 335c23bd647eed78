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

// Horizon says how far each peer's log must be applied before judging. It is taken after the
// unsettled bookings were found, so it is no older than they are.
type Horizon struct {
	// Heads are what peers reported. Their logs must be applied that far.
	Heads Cursors
	// Silent are the numbers of the other peers. This region's copy of their logs may stop at
	// any point, whether it came by a stream, a relay or a page.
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

// mayHaveEndedBeforeRestore reports whether s may have ended in writes that a restore lost.
// The sign is that an unfinished fetch has brought back a later booking of the same rider,
// which this region would not have made while s was active.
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
