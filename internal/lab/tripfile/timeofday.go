package tripfile

import (
	"regexp"
	"strings"
	"time"
	"unicode"
)

// timeOfDay reads what follows a date, and returns how long after that date's midnight in
// UTC it is. With layouts for time.Parse here too, reading a file took 10 to 30% longer.
func (p *timeParser) timeOfDay(text string) (time.Duration, bool) {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return r == ',' || r == '.' || unicode.IsSpace(r) })
	if text != "" && !startsWithDigit(text) {
		text = strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(text), "AT "), "T")
	}
	if text == "" {
		return 0, true // spreadsheets write midnight as a bare date
	}
	clock, rest, ok := cutClock(text)
	if !ok || rest == "" {
		return clock, ok
	}
	s := p.suffixes.get(rest, parseSuffix)
	if s.twelveHour {
		ok, clock = clock < 13*time.Hour, clock%(12*time.Hour)
	}
	return clock + s.shift, ok && s.valid
}

// cutClock reads a clock such as 9, 9:05, 09.05.30,25 or 090530 from the start of text.
func cutClock(text string) (clock time.Duration, rest string, ok bool) {
	hours, rest := cutDigits(text)
	clock, ok = time.Duration(hours)*time.Hour, rest != text
	separator := ""
	if rest != "" && (rest[0] == ':' || rest[0] == '.') {
		separator = rest[:1]
	}
	for _, unit := range [...]time.Duration{time.Minute, time.Second} {
		field, found := strings.CutPrefix(rest, separator)
		n, after := cutDigits(field)
		if !found || len(field)-len(after) != 2 || n > 59 {
			return clock, rest, ok && clock <= 24*time.Hour
		}
		clock, rest = clock+time.Duration(n)*unit, after
	}
	if rest != "" && (rest[0] == '.' || rest[0] == ',') {
		rest = rest[1:]
		for unit := time.Second / 10; startsWithDigit(rest); unit /= 10 {
			clock, rest = clock+unit*time.Duration(rest[0]-'0'), rest[1:]
		}
	}
	return clock, rest, ok && clock <= 24*time.Hour
}

// cutDigits reads up to two digits.
func cutDigits(text string) (n int, rest string) {
	for i := 0; i < 2 && startsWithDigit(text); i++ {
		n, text = 10*n+int(text[0]-'0'), text[1:]
	}
	return n, text
}

// suffix is what follows a clock: AM or PM, and a zone.
type suffix struct {
	valid, twelveHour bool
	shift             time.Duration // from the clock to UTC
}

var suffixPattern = regexp.MustCompile(`^[\s\pZ]*(?:([AP])(?:M|\.M\.))?[\s\pZ]*(?:Z|UTC|GMT)?(?:([-+])(\d\d?)(?::?([0-5]\d))?)?$`)

func parseSuffix(text string) suffix {
	parts := suffixPattern.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return suffix{}
	}
	half, sign, hours, minutes := parts[1], parts[2], parts[3], parts[4]
	offset, _ := time.ParseDuration(sign + "0" + hours + "h0" + minutes + "m") // the pattern has checked it
	s := suffix{valid: offset.Abs() <= 14*time.Hour, twelveHour: half != "", shift: -offset}
	if half == "P" {
		s.shift += 12 * time.Hour
	}
	return s
}
