package fleet

import (
	"math"
	"strconv"
	"strings"
)

// A record is a driver's state as Redis holds it, in six words:
//
//	heard fixedAt longitude latitude heading,tenure,city,asOf,undated,ahead,trialRecorded,trialBegan vehicle
//
// The first two are in milliseconds, and the other times in microseconds. prelude.lua reads
// the same layout.
//
// The six words cannot change, nor become JSON or MessagePack: during an upgrade, nodes of
// the previous release read and write them in the same Redis. Those write only the heading
// as the fifth word, and ignore what follows it. So a new field goes at the end of that word.

// noVehicle ends the record of a driver who is in none of its city's pools.
const noVehicle = "!"

const milli = second / 1000

func (s *state) record() string {
	b := make([]byte, 0, 160)
	b = append(strconv.AppendInt(b, int64(s.heard/milli), 10), ' ')
	b = append(strconv.AppendInt(b, int64(s.fixedAt/milli), 10), ' ')
	b = append(appendDegrees(b, s.point.Lon()), ' ')
	b = append(appendDegrees(b, s.point.Lat()), ' ')
	b = append(appendDegrees(b, s.heading), ',')
	b = append(append(b, s.tenure...), ',')
	b = append(b, s.city...)
	undated := micros(0)
	if s.undated {
		undated = 1
	}
	for _, n := range [...]micros{s.asOf, undated, s.clock.ahead, s.clock.trialRecorded, s.clock.trialBegan} {
		b = strconv.AppendInt(append(b, ','), int64(n), 10)
	}
	if s.vehicle == "" {
		return string(append(b, " "+noVehicle...))
	}
	return string(append(append(b, ' '), s.vehicle...))
}

// parseRecord reads a missing or unreadable field as zero. The next heartbeat replaces it.
func parseRecord(text string) (s state) {
	words := fields{text, " "}
	s.heard, s.fixedAt = words.micros()*milli, words.micros()*milli
	s.point[0], s.point[1] = words.float(), words.float()
	more := fields{words.next(), ","}
	s.heading, s.tenure, s.city, s.asOf, s.undated = more.float(), more.next(), more.next(), more.micros(), more.micros() == 1
	s.clock = phoneClock{more.micros(), more.micros(), more.micros()}
	s.vehicle = strings.TrimPrefix(words.next(), noVehicle)
	return s
}

// fields reads a text piece by piece, without allocating.
type fields struct{ rest, separator string }

func (f *fields) next() (field string) {
	field, f.rest, _ = strings.Cut(f.rest, f.separator)
	return field
}

func (f *fields) micros() micros {
	if f.rest == "" {
		return 0
	}
	n, _ := strconv.ParseInt(f.next(), 10, 64)
	return micros(n)
}

func (f *fields) float() float64 {
	if f.rest == "" {
		return 0
	}
	x, _ := strconv.ParseFloat(f.next(), 64)
	return x
}

// appendDegrees rounds to about a centimetre. Unrounded, a tiny number would be sent as
// hundreds of digits, which Redis refuses along with the rest of its batch.
func appendDegrees(b []byte, degrees float64) []byte {
	return strconv.AppendFloat(b, math.Round(degrees*1e7)/1e7, 'f', -1, 64)
}

func formatDegrees(degrees float64) string { return string(appendDegrees(nil, degrees)) }
