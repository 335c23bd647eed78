package tripfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// dateOrder says how to read a date such as 03/04/16. It indexes readings.
type dateOrder int

const (
	monthFirst dateOrder = iota
	dayFirst
	yearFirst // a year of two digits, then the month
	orderCount
)

func (o dateOrder) String() string {
	return [...]string{"month first", "day first", "year first"}[o]
}

// orderFinder works out a file's date order in one pass, by the rules in docs/trip-files.md.
type orderFinder struct {
	order dateOrder // month first until it is known
	known bool
	given bool    // by Options
	proof example // the date that showed whether the day or the month is first

	spreads [orderCount]spread
	// dayOrMonth and yearOrDay are the first dates that raised each question.
	dayOrMonth, yearOrDay example
	// The least and the most by which reading day first moves a trip. If they are equal,
	// the gaps between trips are the same in both orders.
	leastShift, mostShift time.Duration
	trips                 int
}

// example is a value to quote in a message.
type example struct {
	line int
	text string
}

func newOrderFinder(option string) (*orderFinder, error) {
	order, given := map[string]dateOrder{"mdy": monthFirst, "dmy": dayFirst, "ymd": yearFirst}[strings.ToLower(option)]
	if !given && option != "" {
		return nil, fmt.Errorf("--date-order: %q is not dmy, mdy or ymd", option)
	}
	return &orderFinder{order: order, known: given, given: given}, nil
}

// addDate learns from a date such as 25/03/2016, which is only day first or only month first.
func (f *orderFinder) addDate(s *timestamp, line int) error {
	if f.given || s.readings[monthFirst].IsZero() == s.readings[dayFirst].IsZero() {
		return nil
	}
	order := monthFirst
	if s.readings[monthFirst].IsZero() {
		order = dayFirst
	}
	if !f.known {
		f.order, f.known, f.proof = order, true, example{line, s.text}
	}
	if order != f.order {
		return fmt.Errorf("line %d: %q is %s, but %q on line %d is %s; correct the dates, or pass --date-order dmy or mdy to skip those that do not fit",
			line, s.text, order, f.proof.text, f.proof.line, f.order)
	}
	return nil
}

// addTrip returns a trip's timing in each order, and whether any order that is still
// possible can read its start.
func (f *orderFinder) addTrip(start, end *timestamp, line int) (timings [orderCount]timing, readable bool) {
	for order := range orderCount {
		timings[order] = timingOf(start.readings[order], end.readings[order])
	}
	readable = !timings[f.order].start.IsZero()
	if f.given || !readable && timings[yearFirst].start.IsZero() {
		return timings, readable
	}
	if !start.unambiguous() || !end.unambiguous() {
		for order, t := range timings {
			f.spreads[order].add(t)
		}
		if f.yearOrDay.line == 0 && !timings[yearFirst].start.IsZero() {
			f.yearOrDay = example{line, start.text}
		}
	}
	if readable && !f.known {
		shift := timings[dayFirst].start.Sub(timings[monthFirst].start)
		if f.trips++; f.trips == 1 {
			f.leastShift, f.mostShift = shift, shift
		}
		f.leastShift, f.mostShift = min(f.leastShift, shift), max(f.mostShift, shift)
		if f.dayOrMonth.line == 0 && timings[dayFirst] != timings[monthFirst] {
			f.dayOrMonth = example{line, start.text}
		}
	}
	return timings, true
}

var dottedDate = regexp.MustCompile(`^\d\d?\. ?\d\d?\.`)

// decide returns the order, once every trip has been added.
func (f *orderFinder) decide() (dateOrder, error) {
	if first, err := f.yearIsFirst(); first || err != nil {
		return yearFirst, err
	}
	switch {
	case f.known || f.dayOrMonth.line == 0:
	case dottedDate.MatchString(f.dayOrMonth.text):
		return dayFirst, nil
	case f.leastShift != f.mostShift:
		flags := "--date-order dmy or --date-order mdy"
		if f.spreads[yearFirst].trips >= f.spreads[monthFirst].trips {
			flags += ", or --date-order ymd if the year is first"
		}
		return f.order, fmt.Errorf("line %d: %q could be day first or month first, and no date in the file settles it; pass %s",
			f.dayOrMonth.line, f.dayOrMonth.text, flags)
	case f.spreads[dayFirst].short > f.spreads[monthFirst].short: // month first, a trip past midnight would take a month
		return dayFirst, nil
	}
	return f.order, nil
}

// yearIsFirst decides dates such as 16-03-25. Nearly all of them exist both ways, and one that
// does not may be a typing error, so it compares how the two readings spread the whole file's
// trips: the wrong one turns days into years.
func (f *orderFinder) yearIsFirst() (bool, error) {
	const nearlyAYear, mostYearsInAFile, daysInEveryMonth = 360 * 24 * time.Hour, 10, 28
	first, last := &f.spreads[yearFirst], &f.spreads[dayFirst]
	if other := &f.spreads[monthFirst]; other.trips > last.trips || other.trips == last.trips && other.short > last.short {
		last = other
	}
	lastScatters := last.width() >= nearlyAYear && last.width() > first.width() &&
		(first.width() < nearlyAYear || len(last.years) >= min(2*len(first.years), daysInEveryMonth))
	switch {
	case 20*first.trips <= 19*last.trips: // 5% fewer readable dates are not typing errors
		return false, nil
	case last.trips == 0:
		return true, nil
	case first.width() >= last.width()+nearlyAYear || first.short < last.short:
		return false, nil
	case first.short > last.short || first.trips > last.trips:
		return true, nil
	case !lastScatters:
		return false, nil
	case len(last.years) > mostYearsInAFile:
		return true, nil
	}
	return false, fmt.Errorf("line %d: %q could have its year first or last, and the file does not settle it; pass --date-order ymd, dmy or mdy",
		f.yearOrDay.line, f.yearOrDay.text)
}

// spread sums up the trips with ambiguous dates, as one order reads them.
type spread struct {
	trips            int
	short            int // those known to end within a day
	earliest, latest time.Time
	years            []int
}

func (s *spread) add(t timing) {
	if t.start.IsZero() {
		return
	}
	if s.trips++; s.trips == 1 {
		s.earliest, s.latest = t.start, t.start
	} else if t.start.Before(s.earliest) {
		s.earliest = t.start
	} else if t.start.After(s.latest) {
		s.latest = t.start
	}
	if year := t.start.Year(); !slices.Contains(s.years, year) {
		s.years = append(s.years, year)
	}
	if t.duration > 0 && t.duration < 24*time.Hour {
		s.short++
	}
}

func (s *spread) width() time.Duration { return s.latest.Sub(s.earliest) }
