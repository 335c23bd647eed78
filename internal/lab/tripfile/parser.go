package tripfile

import (
	"cmp"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/paulmach/orb"
)

const unreadableTime = "pickup time is unreadable"

// parser turns the rows of a table into trips and skips.
type parser struct {
	rows  *table
	times timeParser
	order *orderFinder
	file  *File
}

func (p *parser) parse() error {
	for {
		r, err := p.rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		p.file.Rows++
		cause, err := p.add(r)
		if err != nil {
			return err
		}
		if cause != "" {
			p.file.Skip(cause, r.line)
		}
	}
	order, err := p.order.decide()
	if err != nil {
		return err
	}
	return p.file.trips.sort(order, p.keepIfTimed)
}

// keepIfTimed skips a trip whose date does not exist in the file's order.
func (p *parser) keepIfTimed(trip Trip) bool {
	if trip.Start.IsZero() && p.rows.header.has(pickupTime) {
		p.file.Skip(unreadableTime, trip.Line)
		return false
	}
	return true
}

// add keeps the trip in r, or returns the cause that makes r unusable.
func (p *parser) add(r row) (cause string, err error) {
	if r.fault != "" {
		return r.fault, nil
	}
	// Times come first: a row without coordinates can still show the date order.
	start, end := p.timestamp(r, pickupTime, pickupDate), p.timestamp(r, dropoffTime, dropoffDate)
	if err := cmp.Or(p.order.addDate(&start, r.line), p.order.addDate(&end, r.line)); err != nil {
		return "", err
	}
	pickup, badPickup := r.point(pickupLon, pickupLat, &pickupCauses)
	dropoff, badDropoff := r.point(dropoffLon, dropoffLat, &dropoffCauses)
	if cause := cmp.Or(badPickup, badDropoff); cause != "" {
		return cause, nil
	}

	trip := record{line: r.line, pickup: pickup, dropoff: dropoff}
	trip.fare = parseFare(r.cell(fare), strings.Contains(r.cell(pickupLat), ","))
	if r.header.has(pickupTime) {
		if start.text == "" {
			return "pickup time is missing", nil
		}
		var readable bool
		if trip.timings, readable = p.order.addTrip(&start, &end, r.line); !readable {
			return unreadableTime, nil
		}
	}
	return "", p.file.trips.add(trip)
}

// timestamp reads a time, with its date from another column if it has none itself.
func (p *parser) timestamp(r row, clock, date role) timestamp {
	text := r.cell(clock)
	if day := r.cell(date); day != "" && text != "" {
		if joined := p.times.parse(day + " " + text); joined.readings != (readings{}) {
			return joined
		}
	}
	return p.times.parse(text)
}

// pointCauses words the ways in which one end of a trip can be unusable.
type pointCauses struct{ missing, notNumber, zero, outOfRange string }

var pickupCauses, dropoffCauses = causesFor("pickup"), causesFor("dropoff")

func causesFor(end string) pointCauses {
	is := end + " coordinate is "
	return pointCauses{is + "missing", is + "not a number", is + "zero", is + "out of range"}
}

func (r row) point(lonRole, latRole role, causes *pointCauses) (_ orb.Point, cause string) {
	lonText, latText := r.cell(lonRole), r.cell(latRole)
	if lonText == "" || latText == "" {
		return orb.Point{}, causes.missing
	}
	lon, lonOK := parseDecimal(lonText)
	lat, latOK := parseDecimal(latText)
	switch {
	case !lonOK || !latOK:
		return orb.Point{}, causes.notNumber
	case lon == 0 || lat == 0:
		return orb.Point{}, causes.zero
	case math.Abs(lon) > 180 || math.Abs(lat) > 90:
		return orb.Point{}, causes.outOfRange
	}
	return orb.Point{lon, lat}, ""
}
