package tripfile

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The layouts are for time.Parse, on a date that plainDate has rewritten.
var (
	clearDateLayouts = []string{"2006 1 2", "20060102", "2006 Jan 2", "2 Jan 2006", "Jan 2 2006", "Jan 2 06"}
	dateLayouts      = [orderCount][]string{
		monthFirst: append([]string{"1 2 2006", "1 2 06", "2 Jan 06"}, clearDateLayouts...),
		dayFirst:   append([]string{"2 1 2006", "2 1 06", "2 Jan 06"}, clearDateLayouts...),
		yearFirst:  append([]string{"06 1 2", "06 Jan 2"}, clearDateLayouts...),
	}
)

// longestTimestamp bounds the work on one value, and the size of the caches.
const longestTimestamp = 80

// readings holds what a text means in each date order, or zero where it is no time in that order.
type readings [orderCount]time.Time

func (r *readings) unambiguous() bool {
	return r[monthFirst].Equal(r[dayFirst]) && r[dayFirst].Equal(r[yearFirst])
}

// timestamp is a time from a file whose date order may not be known yet.
type timestamp struct {
	readings
	text string
}

// timeParser reads one file's timestamps. Trying layouts is slow, but millions of rows
// share few dates and suffixes, so it caches both.
type timeParser struct {
	dates    cache[readings]
	suffixes cache[suffix]
}

type cache[T any] map[string]T

func (c *cache[T]) get(text string, parse func(string) T) T {
	const mostEntries = 1 << 16
	value, ok := (*c)[text]
	if !ok {
		if *c == nil || len(*c) == mostEntries {
			*c = cache[T]{}
		}
		value = parse(text)
		(*c)[strings.Clone(text)] = value // the original would keep its whole row in memory
	}
	return value
}

func (p *timeParser) parse(text string) timestamp {
	if len(text) > longestTimestamp {
		return timestamp{text: text}
	}
	if t, ok := parseNumericTime(text); ok {
		return timestamp{readings{t, t, t}, text}
	}
	dates, rest := p.cutDate(text)
	clock, ok := p.timeOfDay(rest)
	s := timestamp{text: text}
	for order, midnight := range dates {
		if ok && !midnight.IsZero() {
			s.readings[order] = midnight.Add(clock)
		}
	}
	return s
}

// cutDate finds the shortest start of text that is a date and ends with a whole number.
// Eight digits count as a whole number, as in 201603251305.
func (p *timeParser) cutDate(text string) (dates readings, rest string) {
	const shortest = len("1/1/16")
	digits := 0
	for i := range len(text) {
		if digits++; !isDigit(rune(text[i])) {
			digits = 0
		} else if date, rest := text[:i+1], text[i+1:]; len(date) >= shortest && (digits == 8 || !startsWithDigit(rest)) {
			if dates := p.dates.get(date, parseDate); dates != (readings{}) {
				return dates, rest
			}
		}
	}
	return readings{}, ""
}

func parseDate(text string) (dates readings) {
	plain := plainDate(text)
	for order, layouts := range dateLayouts {
		for _, layout := range layouts {
			t, err := time.Parse(layout, plain)
			if t.Year() == 1969 && !strings.Contains(layout, "2006") {
				t = t.AddDate(100, 0, 0) // two-digit years are from 1970 here, and from 1969 in Go
			}
			if err == nil && t.Year() >= 1970 && t.Year() <= 2099 {
				dates[order] = t
				break
			}
		}
	}
	return dates
}

var (
	dateWord = regexp.MustCompile(`\d+|[^\d\-/., ]+`)
	months   = strings.Fields("january february march april may june july august september october november december")
	weekdays = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	ordinals = strings.Fields("st nd rd th")
)

// plainDate rewrites a date such as "Wed, March 5th, 2014" as "mar 5 2014".
func plainDate(text string) string {
	var words []string
	for _, word := range dateWord.FindAllString(strings.ToLower(text), -1) {
		abbreviates := func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) }
		switch {
		case slices.ContainsFunc(months, abbreviates):
			words = append(words, word[:3])
		case !slices.ContainsFunc(weekdays, abbreviates) && !slices.Contains(ordinals, word):
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// parseNumericTime reads a spreadsheet's day number, Unix seconds or Unix milliseconds.
// The size tells which: for the years 2001 to 2096, their ranges are far apart.
func parseNumericTime(text string) (time.Time, bool) {
	const unixEpochSerial = 25569 // the spreadsheet day number of 1970-01-01
	for _, c := range []byte(text) {
		if c == '-' || c == '/' || c == ' ' {
			return time.Time{}, false // spares a spelled-out date the cost of a failed parse
		}
	}
	switch n, _ := parseDecimal(text); {
	case n >= 36_892 && n < 73_000:
		return time.Unix(int64(math.Round((n-unixEpochSerial)*86_400)), 0).UTC(), true
	case strings.ContainsAny(text, "eE"): // as in 1.39402E+09, which a spreadsheet has rounded by hours
	case n >= 978e6 && n < 4e9:
		return time.UnixMilli(int64(math.Round(n * 1000))).UTC(), true
	case n >= 978e9 && n < 4e12:
		return time.UnixMilli(int64(n)).UTC(), true
	}
	return time.Time{}, false
}
