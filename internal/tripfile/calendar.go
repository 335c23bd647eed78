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

// calendar works out a file's date order in one pass. Until a date proves the
// order, trips are scheduled month first and the other reading is kept aside.
type calendar struct {
	order     dateOrder
	known     bool
	proof     sighting        // the date that proved the order; zero if Options gave it
	doubt     sighting        // the first date that reads both ways
	undecided []undecidedTrip // read day first
	scheduled int             // how many trips have a start
	year      *yearQuestion   // nil once the year is known to stand where order says
}

type sighting struct {
	line int
	text string
}

// undecidedTrip is another reading of the trip at index.
type undecidedTrip struct {
	index    int
	start    time.Time
	duration time.Duration
}

func (u undecidedTrip) apply(trips []Trip) {
	trips[u.index].Start, trips[u.index].Duration = u.start, u.duration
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

// schedule sets the times of the trip that will stand at index, and reports
// whether its start may be readable. If settle gives it none after all, it is not.
func (c *calendar) schedule(trip *Trip, index int, start, end stamp) bool {
	trip.Start, trip.Duration = span(start, end, c.order)
	if trip.Start.IsZero() && (c.year == nil || start.readings[yearFirst].IsZero()) {
		return false
	}
	if c.year != nil && !c.year.weigh(index, trip.Line, start, end) {
		c.year = nil
	}
	if trip.Start.IsZero() {
		return true
	}
	if c.scheduled++; c.known {
		return true
	}
	if other, duration := span(start, end, dayFirst); !other.Equal(trip.Start) || duration != trip.Duration {
		c.undecided = append(c.undecided, undecidedTrip{index, other, duration})
		if c.doubt.line == 0 {
			c.doubt = sighting{trip.Line, start.text}
		}
	}
	return true
}

func span(start, end stamp, order dateOrder) (time.Time, time.Duration) {
	from, to := start.readings[order], end.readings[order]
	if !to.After(from) {
		return from, 0
	}
	return from, to.Sub(from)
}

// settle corrects the trips that were scheduled before the order was known.
func (c *calendar) settle(trips []Trip) error {
	orders := "--date-order dmy or --date-order mdy"
	if c.year != nil {
		if first, err := c.year.settle(trips); first || err != nil {
			return err
		}
		if c.year.fitsEveryDate() {
			orders += ", or --date-order ymd if the year is first"
		}
	}
	switch {
	case c.known || len(c.undecided) == 0:
	case dottedDate.MatchString(c.doubt.text):
		c.order = dayFirst
	case c.changesGaps(trips):
		return fmt.Errorf("line %d: %q could be day first or month first, and no date in the file settles it; pass %s",
			c.doubt.line, c.doubt.text, orders)
	case c.shortensTrips(trips):
		c.order = dayFirst
	}
	if c.order == dayFirst {
		for _, u := range c.undecided {
			u.apply(trips)
		}
	}
	return nil
}

// changesGaps reports whether reading day first would move some trips further
// than others. A trip that is not undecided does not move.
func (c *calendar) changesGaps(trips []Trip) bool {
	var shift time.Duration
	if first := c.undecided[0]; len(c.undecided) == c.scheduled {
		shift = first.start.Sub(trips[first.index].Start)
	}
	for _, u := range c.undecided {
		if u.start.Sub(trips[u.index].Start) != shift {
			return true
		}
	}
	return false
}

// shortensTrips reports whether a trip past midnight ends the next day when read
// day first, and so a month later when read month first.
func (c *calendar) shortensTrips(trips []Trip) bool {
	for _, u := range c.undecided {
		if u.duration > 0 && u.duration < min(24*time.Hour, trips[u.index].Duration) {
			return true
		}
	}
	return false
}
