package tripfile

import (
	"strings"
	"unicode"
)

// scanner consumes a timestamp from the left. A list of time.Parse layouts
// would need an entry for every mix of date, clock and offset spelling.
type scanner struct {
	rest   string
	failed bool // stays set, so that callers check once at the end
}

func (sc *scanner) digitsAhead() int {
	n := 0
	for n < len(sc.rest) && isDigit(rune(sc.rest[n])) {
		n++
	}
	return n
}

// number consumes up to most digits, and fails on fewer than least.
func (sc *scanner) number(least, most int) int {
	value, n := 0, 0
	for ; n < most && n < len(sc.rest) && isDigit(rune(sc.rest[n])); n++ {
		value = value*10 + int(sc.rest[n]-'0')
	}
	sc.rest, sc.failed = sc.rest[n:], sc.failed || n < least
	return value
}

// word consumes one of the lower-case words, in either case, if it comes next.
func (sc *scanner) word(words ...string) bool {
	for _, w := range words {
		if len(sc.rest) >= len(w) && lower(sc.rest[0]) == w[0] && strings.EqualFold(sc.rest[:len(w)], w) {
			sc.rest = sc.rest[len(w):]
			return true
		}
	}
	return false
}

// name consumes one of the names, whole or cut to three letters or more, and
// returns its position counted from 1, or 0 if none comes next.
func (sc *scanner) name(names []string) int {
	n := 0
	for n < len(sc.rest) && 'a' <= lower(sc.rest[n]) && lower(sc.rest[n]) <= 'z' {
		n++
	}
	if n < 3 {
		return 0
	}
	for i, name := range names {
		if n <= len(name) && strings.EqualFold(sc.rest[:n], name[:n]) {
			sc.rest = sc.rest[n:]
			return i + 1
		}
	}
	return 0
}

func (sc *scanner) skip(chars string) {
	for sc.rest != "" && !isDigit(rune(sc.rest[0])) && strings.IndexByte(chars, sc.rest[0]) >= 0 {
		sc.rest = sc.rest[1:]
	}
}

// spaces also consumes the no-break space that some programs put before AM and PM.
func (sc *scanner) spaces() { sc.rest = strings.TrimLeftFunc(sc.rest, unicode.IsSpace) }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
