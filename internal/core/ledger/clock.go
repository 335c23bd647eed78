package ledger

import (
	"time"

	"github.com/onecab/onecab/internal/core/booking"
)

// aheadOf is how far the region's clock is ahead of the one that wrote a version.
func (r *Region) aheadOf(b *booking.Booking) time.Duration {
	if writer := b.Change.Epoch.RegionNumber(); writer != r.Number && r.ClockAhead != nil {
		return r.ClockAhead(writer).Truncate(time.Microsecond)
	}
	return 0
}

// retime moves a booking's deadlines to the region's clock, if it may write them.
// Each version's deadlines are thereby in the clock of the region that wrote it.
func (tx *txn) retime(s *slot) {
	if ahead := tx.aheadOf(s.Booking); ahead != 0 {
		if stamp, ours := tx.mayJudge(s.Booking.ID.City); ours {
			tx.write(s, s.Booking.Retime(stamp, ahead, tx.Tenures[s.Booking.ID.City].Since))
		}
	}
}
