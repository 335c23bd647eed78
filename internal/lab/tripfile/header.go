package tripfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const absent = -1

// header is a row read as the names of the columns.
type header struct {
	line     int
	names    []string
	squashed []string
	index    [roleCount]int // each role's column, or absent
	found    int            // how many roles have a column
	problem  error          // the first override without a column, or role with several
}

func matchHeader(fields []string, overrides map[string]string) header {
	var h header
	for _, f := range fields {
		h.names = append(h.names, strings.TrimSpace(f))
		h.squashed = append(h.squashed, squash(f))
	}
	for r := range roleCount {
		h.index[r] = absent
		want, overridden := overrides[r.String()]
		var columns []int
		if overridden {
			columns = h.named(strings.TrimSpace(want))
		} else {
			columns = h.spelled(r)
		}
		if len(columns) > 0 {
			h.index[r] = columns[0]
			h.found++
		}
		h.problem = cmp.Or(h.problem, h.checkChoice(r, want, columns))
	}
	h.dropSpareDate(pickupTime, pickupDate)
	h.dropSpareDate(dropoffTime, dropoffDate)
	return h
}

func (h *header) named(want string) []int {
	if want == "" {
		return nil
	}
	if exact := indexes(h.names, func(name string) bool { return name == want }); exact != nil {
		return exact
	}
	key := squash(want)
	return indexes(h.squashed, func(name string) bool { return name == key && key != "" })
}

func (h *header) spelled(r role) []int {
	for _, spelling := range spellings[r] {
		if columns := indexes(h.squashed, spelling.MatchString); columns != nil {
			return columns
		}
	}
	return nil
}

func indexes(names []string, match func(string) bool) (found []int) {
	for i, name := range names {
		if match(name) {
			found = append(found, i)
		}
	}
	return found
}

func (h *header) checkChoice(r role, want string, columns []int) error {
	switch {
	case len(columns) == 0 && want != "":
		return fmt.Errorf("--column %s: there is no column %q among %s", r, want, h.list())
	case len(columns) > 1:
		return fmt.Errorf("columns %q and %q could both be the %s; rename one, or choose with --column %[3]s=HEADER",
			h.names[columns[0]], h.names[columns[1]], r)
	}
	return nil
}

// dropSpareDate keeps a date column only next to a separate time column.
func (h *header) dropSpareDate(clock, date role) {
	if !h.has(clock) || h.index[clock] == h.index[date] {
		h.index[date] = absent
	}
}

func (h *header) has(r role) bool { return h.index[r] != absent }

// beats reports whether h is more likely than other to be meant as the header.
func (h *header) beats(other *header) bool {
	return cmp.Or(cmp.Compare(h.found, other.found), cmp.Compare(len(h.names), len(other.names))) > 0
}

// err says why trips cannot be read under this header.
func (h *header) err() error {
	if len(h.names) < 2 || !utf8.ValidString(h.list()) && h.found == 0 {
		return errors.New("found no header row; the file must be CSV text with named columns, not Parquet, a workbook or an archive")
	}
	if h.problem != nil {
		return h.problem
	}
	var missing []string
	for r := range roleCount {
		if r.required() && !h.has(r) {
			missing = append(missing, r.String())
		} else if first := slices.Index(h.index[:], h.index[r]); r.required() && role(first) != r {
			return fmt.Errorf("column %q cannot be both the %s and the %s", h.names[h.index[r]], role(first), r)
		}
	}
	if missing == nil {
		return nil
	}
	if zone := slices.IndexFunc(h.squashed, zoneSpelling.MatchString); zone >= 0 && !h.has(pickupLat) && !h.has(pickupLon) {
		return fmt.Errorf("the file has no coordinates, only zones (%s); use one with latitudes and longitudes, as New York's have up to June 2016", h.names[zone])
	}
	return fmt.Errorf("found no column for %s among %s; name each with --column ROLE=HEADER", strings.Join(missing, ", "), h.list())
}

// list gives the names for a message, cut to a readable length.
func (h *header) list() string {
	return fmt.Sprintf("[%.600s]", strings.Join(h.names, ", "))
}

func (h *header) chosen() map[string]string {
	columns := map[string]string{}
	for r := range roleCount {
		if h.has(r) {
			columns[r.String()] = h.names[h.index[r]]
		}
	}
	return columns
}
