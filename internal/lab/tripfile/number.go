package tripfile

import (
	"math"
	"strconv"
	"strings"
	"unicode"
)

// parseDecimal reads a finite number that has no thousands separators, so that
// a comma can only be its decimal mark.
func parseDecimal(s string) (float64, bool) {
	v, err := strconv.ParseFloat(plainMinus(strings.Replace(s, ",", ".", 1)), 64)
	return v, err == nil && !math.IsNaN(v) && !math.IsInf(v, 0)
}

// plainMinus rewrites the negatives of spreadsheet number formats.
func plainMinus(s string) string {
	switch {
	case strings.HasPrefix(s, "−"):
		return "-" + s[len("−"):]
	case strings.HasSuffix(s, "-"):
		return "-" + s[:len(s)-1]
	case strings.HasPrefix(s, "(") && strings.HasSuffix(s, ")"):
		return "-" + s[1:len(s)-1]
	}
	return s
}

// parseFare reads an amount such as "$1,204.50" or "12,50 €", and returns 0 for
// one that is negative or unreadable. Only decimalComma, which tells how the
// row writes its coordinates, can settle an amount like "1,204".
func parseFare(s string, decimalComma bool) float64 {
	first, last := strings.IndexFunc(s, isDigit), strings.LastIndexFunc(s, isDigit)
	if first < 0 {
		return 0
	}
	prefix, amount, suffix := s[:first], s[first:last+1], s[last+1:]
	if strings.ContainsAny(prefix, "-−–(") || strings.HasPrefix(suffix, "-") {
		return 0
	}
	// The point belongs to the number in "$.50" but to the currency in "Rs.50".
	if before := strings.TrimRight(prefix, ".,"); before != prefix && strings.TrimRightFunc(before, unicode.IsLetter) == before {
		amount = "0." + amount
	}
	if v, ok := parseDecimal(ungroup(amount, decimalComma)); ok {
		return v
	}
	return 0
}

// ungroup removes the thousands separators from an amount.
func ungroup(amount string, decimalComma bool) string {
	mark := strings.LastIndexAny(amount, ".,")
	if mark < 0 {
		return strings.Map(dropSeparator, amount)
	}
	whole, fraction := amount[:mark], amount[mark+1:]
	if len(fraction) == 3 && whole != "0" && (amount[mark] == ',') != decimalComma {
		// Both marks in one amount, as in "1.204,500", make the last one decimal.
		if other := strings.IndexAny(whole, ".,"); other < 0 || whole[other] == amount[mark] {
			return strings.Map(dropSeparator, amount)
		}
	}
	if strings.IndexByte(whole, amount[mark]) >= 0 {
		return "" // two decimal marks
	}
	if plain := strings.Map(dropSeparator, whole); plain != whole {
		return plain + "." + fraction
	}
	return amount
}

func dropSeparator(r rune) rune {
	if strings.ContainsRune(".,'’", r) || unicode.IsSpace(r) {
		return -1
	}
	return r
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
