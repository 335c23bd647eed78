package tripfile

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// dateOrder says how to read a date such as 03/04/2016. It indexes readings.
type dateOrder int

const (
	monthFirst dateOrder = iota
	dayFirst
	yearFirst // of two digits, and then the month
	orderCount
)

func (o dateOrder) String() string {
	return [...]string{"month first", "day first", "year first"}[o]
}

// dottedDate is written day first wherever it is written.
var dottedDate = regexp.MustCompile(`^\d\d?\. ?\d\d?\.`)

// calendar works out a file's date order in one pass, and keeps no trip.
type calendar struct {
	order     dateOrder // month first until it is known
	known     bool
	proof     sighting // the date that proved the order; zero if Options gave it
	undecided undecidedTrips
	scheduled int           // how many trips have a start
	year      *yearQuestion // nil once the year is known to stand where order says
}

type sighting struct {
	line int
	text string
}

// undecidedTrips sums up what reading day first would do to the trips that it changes.
type undecidedTrips struct {
	count  int
	first  sighting
	shift  time.Duration // of the first one's start
	uneven bool          // another moves by more or less
	// shortened is set if a trip past midnight ends the next day when read day first,
	// and so a month later when read month first.
	shortened bool
}

func (u *undecidedTrips) add(at sighting, ifMonthFirst, ifDayFirst timing) {
	shift := ifDayFirst.start.Sub(ifMonthFirst.start)
	if u.count++; u.count == 1 {
		u.first, u.shift = at, shift
	}
	u.uneven = u.uneven || shift != u.shift
	u.shortened = u.shortened || ifDayFirst.duration > 0 && ifDayFirst.duration < min(24*time.Hour, ifMonthFirst.duration)
}

func newCalendar(order string) (*calendar, error) {
	switch strings.ToLower(order) {
	case "":
		return &calendar{year: &yearQuestion{}}, nil
	case "mdy":
		return &calendar{order: monthFirst, known: true}, nil
	case "dmy":
		return &calendar{order: dayFirst, known: true}, nil
	case "ymd":
		return &calendar{order: yearFirst, known: true}, nil
	}
	return nil, fmt.Errorf("--date-order: %q is not dmy, mdy or ymd", order)
}

// observe learns from a date that exists in only one order.
func (c *calendar) observe(s stamp, line int) error {
	if s.readings[monthFirst].IsZero() == s.readings[dayFirst].IsZero() {
		return nil
	}
	order := monthFirst
	if s.readings[monthFirst].IsZero() {
		order = dayFirst
	}
	if !c.known {
		c.order, c.known, c.proof = order, true, sighting{line, s.text}
	}
	if order != c.order && c.proof.line > 0 {
		return fmt.Errorf("line %d: %q is %s, but %q on line %d is %s; correct the dates, or pass --date-order dmy or mdy to skip those that do not fit",
			line, s.text, order, c.proof.text, c.proof.line, c.order)
	}
	return nil
}

// schedule returns a trip's timing under each order, and reports whether its start may
// be readable. If the order that is settled on gives it none after all, it is not.
func (c *calendar) schedule(line int, start, end stamp) (timings [orderCount]timing, readable bool) {
	for order := range orderCount {
		timings[order] = span(start, end, order)
	}
	current := timings[c.order]
	if current.start.IsZero() && (c.year == nil || timings[yearFirst].start.IsZero()) {
		return timings, false
	}
	at := sighting{line, start.text}
	if c.year != nil && (!start.unambiguous() || !end.unambiguous()) && !c.year.weigh(at, timings) {
		c.year = nil
	}
	if current.start.IsZero() {
		return timings, true
	}
	c.scheduled++
	if other := timings[dayFirst]; !c.known && (!other.start.Equal(current.start) || other.duration != current.duration) {
		c.undecided.add(at, current, other)
	}
	return timings, true
}

func span(start, end stamp, order dateOrder) timing {
	from, to := start.readings[order], end.readings[order]
	if !to.After(from) {
		return timing{start: from}
	}
	return timing{from, to.Sub(from)}
}

// settle returns the order, once every trip has been scheduled.
func (c *calendar) settle() (dateOrder, error) {
	orders := "--date-order dmy or --date-order mdy"
	if c.year != nil {
		if first, err := c.year.judge(); first || err != nil {
			return yearFirst, err
		}
		if c.year.fitsEveryDate() {
			orders += ", or --date-order ymd if the year is first"
		}
	}
	switch u := c.undecided; {
	case c.known || u.count == 0:
	case dottedDate.MatchString(u.first.text):
		return dayFirst, nil
	case u.uneven || u.shift != 0 && u.count < c.scheduled: // the gaps between trips would change
		return c.order, fmt.Errorf("line %d: %q could be day first or month first, and no date in the file settles it; pass %s",
			u.first.line, u.first.text, orders)
	case u.shortened:
		return dayFirst, nil
	}
	return c.order, nil
}
