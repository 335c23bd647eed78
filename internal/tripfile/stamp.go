package tripfile

import (
	"math"
	"strings"
	"time"
)

// readings holds what a timestamp means under each date order. A reading is
// zero where the text is no time in that order.
type readings [2]time.Time

// stamp is a timestamp whose date order may still be open.
type stamp struct {
	readings
	text string
}

func parseStamp(text string) stamp {
	s := stamp{text: text}
	if t, ok := parseCount(text); ok {
		s.readings = readings{t, t}
		return s
	}
	sc := scanner{rest: text}
	first, second, year, ordered := sc.date()
	sinceMidnight := sc.clock() - sc.offset()
	if sc.failed || sc.rest != "" {
		return s
	}
	t := moment(year, first, second, sinceMidnight)
	s.readings = readings{t, t}
	if !ordered {
		s.readings[dayFirst] = moment(year, second, first, sinceMidnight)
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

// date reads a date. If it is not ordered, month and day may be the other way round.
func (sc *scanner) date() (month, day, year int, ordered bool) {
	sc.name(weekdays)
	sc.skip(", .")
	if sc.digitsAhead() >= 8 {
		year, month, day = sc.number(4, 4), sc.number(2, 2), sc.number(2, 2)
		return month, day, year, true
	}
	yearFirst := sc.digitsAhead() == 4
	if yearFirst {
		year = sc.number(4, 4)
		sc.skip(dateSeparators)
	}
	month, monthNamed := sc.dayOrMonth()
	sc.skip(dateSeparators)
	day, dayNamed := sc.dayOrMonth()
	if dayNamed {
		month, day = day, month
		sc.failed = sc.failed || monthNamed
	}
	if !yearFirst {
		sc.skip(dateSeparators)
		year = sc.year()
	}
	return month, day, year, yearFirst || monthNamed || dayNamed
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

func (sc *scanner) year() int {
	if sc.digitsAhead() != 2 {
		return sc.number(4, 4)
	}
	year := sc.number(2, 2)
	sc.failed = sc.failed || strings.HasPrefix(sc.rest, ":") // the hour of a date without a year
	if year >= 70 {
		return 1900 + year
	}
	return 2000 + year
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
