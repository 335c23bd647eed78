package fleet

import (
	"cmp"
	"math"
	"strconv"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/core/booking"
)

// state is all that the region knows of a driver. Its two halves, presence and fix,
// are each the newest that any report gave, so the order of arrival does not matter.
type state struct {
	heard micros // the last sign of life
	presence
	fix
	clock phoneClock
}

// presence says where a driver works.
type presence struct {
	asOf    micros
	city    string // empty if the driver is offline
	vehicle string // empty if the driver is offline, or works in another city
	undated bool   // the report came from an unset clock
}

// fix is a driver's last known position.
type fix struct {
	fixedAt micros // zero if there has been none
	point   orb.Point
	heading float64
	// tenure is the city's tenure when the fix was reported. A later tenure does not use the fix:
	// the driver may have moved or gone offline while another region owned the city.
	tenure string
}

func tenureOf(city string, epoch booking.Epoch) string { return city + "." + strconv.Itoa(int(epoch)) }

// report is a heartbeat, or word that a driver has left.
type report struct {
	Beat
	heard     micros
	departure *presence // nil for a heartbeat
}

// recorded is the report's own time, which for a heartbeat is by the phone's clock.
func (r *report) recorded() micros {
	switch {
	case r.departure != nil:
		return r.departure.asOf
	case r.Recorded.IsZero():
		return r.heard
	default:
		return microsOf(r.Recorded)
	}
}

// apply folds a report into the state. Even one that changes nothing else is a sign of life.
func (s *state) apply(r *report) {
	s.heard = max(s.heard, r.heard)
	if r.departure != nil {
		if r.departure.asOf >= s.asOf {
			s.presence = presence{asOf: r.departure.asOf, city: r.departure.city, undated: s.undated}
		}
		return
	}
	at, undated := r.heard, r.recorded() < earliestSetClock
	switch {
	case undated && !s.undated && at-s.asOf < trial: // ignored while dated reports still come
		return
	case !undated && !r.Recorded.IsZero():
		at = s.clock.read(r.recorded(), r.heard)
	}
	if at >= s.asOf {
		s.presence = presence{at, r.City, r.VehicleType, undated}
	}
	if r.Point != (orb.Point{}) && at >= s.fixedAt {
		s.fixedAt, s.point, s.tenure = at, r.Point, tenureOf(r.City, r.Epoch)
		if !math.IsNaN(r.Heading) {
			s.heading = r.Heading
		}
	}
}

// merge takes from another copy of the state whatever is newer there.
func (s *state) merge(other state) {
	if other.heard > s.heard {
		s.heard, s.clock = other.heard, other.clock
	}
	if other.asOf > s.asOf {
		s.presence = other.presence
	}
	if other.fixedAt > s.fixedAt {
		s.fix = other.fix
	}
}

// samePool reports whether two states put a driver in the same pool under the same tenure.
func (s *state) samePool(other *state) bool {
	return s.city == other.city && s.vehicle == other.vehicle && s.tenure == other.tenure
}

func byRecorded(a, b *report) int { return cmp.Compare(a.recorded(), b.recorded()) }
