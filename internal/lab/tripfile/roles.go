package tripfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// role is what a column means.
type role int

const (
	pickupLat role = iota
	pickupLon
	dropoffLat
	dropoffLon
	pickupTime
	dropoffTime
	pickupDate
	dropoffDate
	fare
	roleCount
)

var roleNames = [roleCount]string{
	"pickup-latitude", "pickup-longitude", "dropoff-latitude", "dropoff-longitude",
	"pickup-time", "dropoff-time", "pickup-date", "dropoff-date", "fare",
}

func (r role) String() string { return roleNames[r] }

func (r role) required() bool { return r <= dropoffLon }

// The words that headers are made of, as squash leaves them.
const (
	pickupWord  = `(tpep|lpep|trip|ride)?(pickup|pu|start|started|starting|begin|origin|orig|source|src|from|departure)`
	dropoffWord = `(tpep|lpep|trip|ride)?(dropoff|drop|do|end|ended|ending|stop|destination|dest|dst|to|arrival)`
	placeWord   = `(centroid|block|station|location|loc|point|gps)?`
	latWord     = `(latitude|lat)`
	lonWord     = `(longitude|long|lon|lng)`
	momentWord  = `(datetime|dateandtime|timestamp|ts|dt|at)(tr|local|utc)?`
	clockWord   = `time(local|utc)?`
)

// spellings lists the headers that each role goes by, the most telling first.
var spellings = [roleCount][]*regexp.Regexp{
	pickupLat:   patterns(pickupWord+placeWord+latWord, latWord+pickupWord),
	pickupLon:   patterns(pickupWord+placeWord+lonWord, lonWord+pickupWord),
	dropoffLat:  patterns(dropoffWord+placeWord+latWord, latWord+dropoffWord),
	dropoffLon:  patterns(dropoffWord+placeWord+lonWord, lonWord+dropoffWord),
	pickupTime:  patterns(pickupWord+momentWord, pickupWord+clockWord, pickupWord+`date`, `datetime|timestamp`, `time`, `date`),
	dropoffTime: patterns(dropoffWord+momentWord, dropoffWord+clockWord, dropoffWord+`date`),
	pickupDate:  patterns(pickupWord+`date`, `(trip)?date`),
	dropoffDate: patterns(dropoffWord+`date`, pickupWord+`date`, `(trip)?date`),
	fare:        patterns(`(meter|trip)?fare(amount|amt)?(usd)?`, `(trip)?total(fare)?(amount|amt)?`, `price|cost`),
}

// zoneSpelling matches the columns that stand in for coordinates in some files.
var zoneSpelling = patterns(pickupWord + `(locationid|zone|zoneid|communityarea|censustract)`)[0]

func patterns(exprs ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(exprs))
	for i, expr := range exprs {
		compiled[i] = regexp.MustCompile(`^(` + expr + `)$`)
	}
	return compiled
}

// squash drops what varies between spellings of a header: case, spacing,
// punctuation and a unit in brackets.
func squash(name string) string {
	if unit := strings.IndexAny(name, "(["); unit > 0 {
		name = name[:unit]
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func checkRoles(overrides map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if !slices.Contains(roleNames[:], name) {
			return fmt.Errorf("--column: %q is not a role; the roles are %s", name, strings.Join(roleNames[:], ", "))
		}
	}
	return nil
}
