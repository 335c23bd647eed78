package tripfile

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/paulmach/orb"
)

// tripsPerBlock sizes the blocks that trips are collected in. One growing slice
// would copy a gigabyte of trips several times over.
const tripsPerBlock = 1 << 14

const unreadableTime = "pickup time is unreadable"

// parser turns the rows of a table into trips and skips.
type parser struct {
	rows  *table
	dates *calendar
	file  *File
	full  [][]Trip
	block []Trip
}

func (p *parser) parse() (*File, error) {
	for {
		r, err := p.rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		p.file.Rows++
		cause, err := p.add(r)
		if err != nil {
			return nil, err
		}
		if cause != "" {
			p.file.Skip(cause, r.line)
		}
	}
	p.file.Trips = slices.Concat(append(p.full, p.block)...)
	if err := p.dates.settle(p.file.Trips); err != nil {
		return nil, err
	}
	if p.rows.header.has(pickupTime) {
		p.dropUnscheduled()
	}
	return p.file, nil
}

// dropUnscheduled skips the trips whose dates do not exist in the file's order.
func (p *parser) dropUnscheduled() {
	p.file.Trips = slices.DeleteFunc(p.file.Trips, func(trip Trip) bool {
		if trip.Start.IsZero() {
			p.file.Skip(unreadableTime, trip.Line)
		}
		return trip.Start.IsZero()
	})
}

// add keeps the trip in r, or returns the cause that makes r unusable.
func (p *parser) add(r row) (cause string, err error) {
	if r.fault != "" {
		return r.fault, nil
	}
	// Times come first: a row without coordinates can still show the date order.
	start, end := r.stamp(pickupTime, pickupDate), r.stamp(dropoffTime, dropoffDate)
	if err := cmp.Or(p.dates.observe(start, r.line), p.dates.observe(end, r.line)); err != nil {
		return "", err
	}
	pickup, badPickup := r.point(pickupLon, pickupLat, &pickupCauses)
	dropoff, badDropoff := r.point(dropoffLon, dropoffLat, &dropoffCauses)
	if cause := cmp.Or(badPickup, badDropoff); cause != "" {
		return cause, nil
	}

	trip := Trip{Line: r.line, Pickup: pickup, Dropoff: dropoff}
	trip.Fare = parseFare(r.cell(fare), strings.Contains(r.cell(pickupLat), ","))
	if r.header.has(pickupTime) {
		if start.text == "" {
			return "pickup time is missing", nil
		}
		if !p.dates.schedule(&trip, len(p.full)*tripsPerBlock+len(p.block), start, end) {
			return unreadableTime, nil
		}
	}
	if len(p.block) == tripsPerBlock {
		p.full, p.block = append(p.full, p.block), make([]Trip, 0, tripsPerBlock)
	}
	p.block = append(p.block, trip)
	return "", nil
}

// stamp reads a time, with its date from another column if it has none itself.
func (r row) stamp(clock, date role) stamp {
	text := r.cell(clock)
	if day := r.cell(date); day != "" && text != "" {
		if joined := parseStamp(day + " " + text); joined.readings != (readings{}) {
			return joined
		}
	}
	return parseStamp(text)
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
