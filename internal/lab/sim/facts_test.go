package sim

import (
	"slices"

	"github.com/onecab/onecab/internal/core/booking"
)

// The checker's own reading of a version. A fault in the product's helpers must
// not blind it.

func riderOf(b *booking.Booking) string { return b.Request.GetRiderId() }

func writerOf(epoch booking.Epoch) int32 { return int32(epoch % 100) }

func isCab(b *booking.Booking) bool { return booking.Assigned <= b.State && b.State <= booking.InTrip }

func isActive(b *booking.Booking) bool { return b.State <= booking.InTrip }

func calledOff(b *booking.Booking) bool {
	return b.Cancellation.Reason == booking.ByRider || b.Cancellation.Reason == booking.ByOperator
}

// assignments lists the offers that stand accepted.
func assignments(b *booking.Booking) (accepted []booking.Turn) {
	for _, t := range b.Turns {
		if t.Outcome == booking.Accepted {
			accepted = append(accepted, t)
		}
	}
	return accepted
}

func driverOf(b *booking.Booking) string {
	if accepted := assignments(b); len(accepted) > 0 {
		return accepted[0].Driver
	}
	return ""
}

func writesUnder(epoch booking.Epoch, b *booking.Booking) int32 {
	for _, w := range b.Vector {
		if w.Epoch == epoch {
			return w.Count
		}
	}
	return 0
}

func covers(later, earlier *booking.Booking) bool {
	for _, w := range earlier.Vector {
		if writesUnder(w.Epoch, later) < w.Count {
			return false
		}
	}
	return true
}

// sameWrite tells versions apart even if a restored region has counted a write twice.
func sameWrite(a, b *booking.Booking) bool {
	return slices.Equal(a.Vector, b.Vector) && a.Change.Kind == b.Change.Kind && a.Change.Time.Equal(b.Change.Time)
}
