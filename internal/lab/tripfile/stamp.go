package tripfile

import (
	"math"
	"strings"
	"time"
)

// readings holds what a timestamp means under each date order. A reading is
// zero where the text is no time in that order.
type readings [orderCount]time.Time

func (r *readings) unambiguous() bool {
	return r[monthFirst].Equal(r[dayFirst]) && r[dayFirst].Equal(r[yearFirst])
}

// stamp is a timestamp whose date order may still be open.
type stamp struct {
	readings
	text string
}

func parseStamp(text string) stamp {
	s := stamp{text: text}
	if t, ok := parseCount(text); ok {
		s.readings = readings{t, t, t}
		return s
	}
	sc := scanner{rest: text}
	dates := sc.date()
	sinceMidnight := sc.clock() - sc.offset()
	if sc.failed || sc.rest != "" {
		return s
	}
	for order, d := range dates {
		if order > 0 && d == dates[order-1] {
			s.readings[order] = s.readings[order-1]
		} else {
			s.readings[order] = moment(d.year, d.month, d.day, sinceMidnight)
		}
	}
	return s
}

// moment returns the zero time for a date that does not exist or is implausible.
func moment(year, month, day int, sinceMidnight time.Duration) time.Time {
	if year < 1970 || year > 2099 || month < 1 || month > 12 || day < 1 {
		return time.Time{}
	}
	midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if day > 28 && midnight.Month() != time.Month(month) || day > 31 {
		return time.Time{}
	}
	return midnight.Add(sinceMidnight)
}

// parseCount reads a time that is one number. Its size tells the unit: from
// 2001 to 2096, the ranges are far apart.
func parseCount(text string) (time.Time, bool) {
	const unixEpochSerial = 25569 // the spreadsheet day number of 1970-01-01
	for _, c := range []byte(text) {
		if c == '-' || c == '/' || c == ' ' {
			return time.Time{}, false // spares a spelled-out date the cost of a failed parse
		}
	}
	switch n, _ := parseDecimal(text); {
	case n >= 36_892 && n < 73_000:
		return time.Unix(int64(math.Round((n-unixEpochSerial)*86_400)), 0).UTC(), true
	case strings.ContainsAny(text, "eE"): // a spreadsheet has rounded it by hours
	case n >= 978e6 && n < 4e9:
		return time.UnixMilli(int64(math.Round(n * 1000))).UTC(), true
	case n >= 978e9 && n < 4e12:
		return time.UnixMilli(int64(n)).UTC(), true
	}
	return time.Time{}, false
}

type date struct{ year, month, day int }

func inEveryOrder(d date) [orderCount]date { return [...]date{d, d, d} }

// date reads a date in each order. It need not exist.
func (sc *scanner) date() (dates [orderCount]date) {
	sc.name(weekdays)
	sc.skip(", .")
	leadingDigits, year := sc.digitsAhead(), 0
	if leadingDigits >= 8 {
		return inEveryOrder(date{sc.number(4, 4), sc.number(2, 2), sc.number(2, 2)})
	}
	if leadingDigits == 4 {
		year = sc.number(4, 4)
		sc.skip(dateSeparators)
	}
	first, firstNamed := sc.dayOrMonth()
	sc.skip(dateSeparators)
	second, secondNamed := sc.dayOrMonth()
	sc.failed = sc.failed || firstNamed && secondNamed
	shortEnd := 0
	if leadingDigits != 4 {
		sc.skip(dateSeparators)
		year, shortEnd = sc.yearOrDay()
	}
	switch {
	case secondNamed:
		dates = inEveryOrder(date{year, second, first})
	case firstNamed || leadingDigits == 4:
		dates = inEveryOrder(date{year, first, second})
	default:
		dates[monthFirst], dates[dayFirst] = date{year, first, second}, date{year, second, first}
	}
	if leadingDigits == 2 && shortEnd > 0 {
		dates[yearFirst] = date{fullYear(first), second, shortEnd}
	}
	return dates
}

func (sc *scanner) dayOrMonth() (n int, named bool) {
	if month := sc.name(months); month > 0 {
		return month, true
	}
	sc.failed = sc.failed || sc.digitsAhead() > 2
	n = sc.number(1, 2)
	sc.word("st", "nd", "rd", "th")
	return n, false
}

// yearOrDay reads the last part of a date as both. Either is 0 if it cannot be one.
func (sc *scanner) yearOrDay() (year, day int) {
	digits := sc.digitsAhead()
	if digits > 2 {
		return sc.number(4, 4), 0
	}
	day = sc.number(1, 2)
	sc.failed = sc.failed || strings.HasPrefix(sc.rest, ":") // the hour of a date without a year
	if digits == 2 {
		year = fullYear(day)
	}
	return year, day
}

func fullYear(twoDigits int) int {
	if twoDigits >= 70 {
		return 1900 + twoDigits
	}
	return 2000 + twoDigits
}

// clock reads the time of day. A bare date is midnight, which is how
// spreadsheets write it.
func (sc *scanner) clock() time.Duration {
	sc.skip(",.")
	sc.spaces()
	sc.word("t", "at ")
	if sc.rest == "" {
		return 0
	}
	var hour, minute, second int
	var fraction time.Duration
	compact := sc.digitsAhead() >= 4
	hour = sc.number(1, 2)
	if compact || sc.word(":", ".") {
		minute = sc.number(2, 2)
	}
	if compact && sc.digitsAhead() > 0 || sc.word(":", ".") {
		second = sc.number(2, 2)
		fraction = sc.fraction()
	}
	sc.spaces()
	if pm := sc.word("pm", "p.m."); pm || sc.word("am", "a.m.") {
		sc.failed = sc.failed || hour > 12
		if hour %= 12; pm {
			hour += 12
		}
	}
	seconds := hour*3600 + minute*60 + second
	sc.failed = sc.failed || minute > 59 || second > 59 || seconds > 24*3600
	return time.Duration(seconds)*time.Second + fraction
}

func (sc *scanner) fraction() (d time.Duration) {
	if sc.word(".", ",") {
		for unit, n := time.Second/10, sc.digitsAhead(); n > 0; unit, n = unit/10, n-1 {
			d += unit * time.Duration(sc.number(1, 1))
		}
	}
	return d
}

// offset reads how far the clock is ahead of UTC.
func (sc *scanner) offset() time.Duration {
	sc.spaces()
	sc.word("z", "utc", "gmt")
	behind := sc.word("-")
	if !behind && !sc.word("+") {
		return 0
	}
	minutes := 60 * sc.number(1, 2)
	if sc.word(":") || sc.digitsAhead() > 0 {
		minutes += sc.number(2, 2)
	}
	sc.failed = sc.failed || minutes > 14*60
	if behind {
		minutes = -minutes
	}
	return time.Duration(minutes) * time.Minute
}

const dateSeparators = "-/., "

var (
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)
