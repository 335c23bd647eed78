package tripfile

import (
	"fmt"
	"time"
)

const (
	nearlyAYear = 360 * 24 * time.Hour
	// manyYears is more than a file of trips is believed to cover, if it can be read otherwise.
	manyYears = 10
	// maxMisfits dates that cannot be year first close the question.
	maxMisfits = 1000
)

// yearQuestion works out whether dates such as 16-03-25 have their year first or
// last. Nearly all exist both ways, and one that does not may be a slip, so it
// compares the whole readings: the wrong one turns days into years.
type yearQuestion struct {
	spreads [orderCount]spread
	doubt   sighting // the first date that can be year first
	misfits int      // how many cannot
}

// spread describes the trips under one date order.
type spread struct {
	trips, brief     int // brief ones are known to end within a day
	earliest, latest time.Time
	years            map[int]struct{}
}

func (s *spread) add(start time.Time, duration time.Duration) {
	if start.IsZero() {
		return
	}
	if s.trips++; s.trips == 1 {
		s.earliest, s.latest, s.years = start, start, map[int]struct{}{}
	} else if start.Before(s.earliest) {
		s.earliest = start
	} else if start.After(s.latest) {
		s.latest = start
	}
	if s.years[start.Year()] = struct{}{}; duration > 0 && duration < 24*time.Hour {
		s.brief++
	}
}

func (s *spread) width() time.Duration { return s.latest.Sub(s.earliest) }

// weigh takes in a trip whose dates are ambiguous, and reports whether the year may
// still be first.
func (q *yearQuestion) weigh(at sighting, timings [orderCount]timing) bool {
	for order, t := range timings {
		q.spreads[order].add(t.start, t.duration)
	}
	if timings[yearFirst].start.IsZero() {
		q.misfits++
	} else if q.doubt.line == 0 {
		q.doubt = at
	}
	return q.misfits < maxMisfits
}

func (q *yearQuestion) fitsEveryDate() bool { return q.misfits == 0 }

// judge applies the rules in docs/trip-files.md.
func (q *yearQuestion) judge() (yearIsFirst bool, err error) {
	first, last := &q.spreads[yearFirst], &q.spreads[dayFirst]
	if other := &q.spreads[monthFirst]; other.trips > last.trips || other.trips == last.trips && other.brief > last.brief {
		last = other
	}
	switch {
	case 20*first.trips <= 19*last.trips: // more misfits than slips explain
		return false, nil
	case last.trips == 0:
		return true, nil
	case first.width() >= last.width()+nearlyAYear || first.brief < last.brief:
		return false, nil
	case first.brief > last.brief || first.trips > last.trips:
		return true, nil
	case !last.scatters(first):
		return false, nil
	case len(last.years) > manyYears:
		return true, nil
	}
	return false, fmt.Errorf("line %d: %q could have its year first or last, and the file does not settle it; pass --date-order ymd, dmy or mdy",
		q.doubt.line, q.doubt.text)
}

// scatters reports whether s looks like other with its days taken for years.
func (s *spread) scatters(other *spread) bool {
	const daysInEveryMonth = 28
	return s.width() >= nearlyAYear && s.width() > other.width() &&
		(other.width() < nearlyAYear || len(s.years) >= min(2*len(other.years), daysInEveryMonth))
}
