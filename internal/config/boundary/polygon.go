package boundary

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/paulmach/orb"
)

// readPolygon reads a polygon's coordinates. It leaves out the rings that enclose no
// area, and returns nil if that is all of them.
func readPolygon(d *json.Decoder) (polygon orb.Polygon, err error) {
	var (
		rings   int
		outline orb.Bound
	)
	err = each(d, "ring", func() error {
		ring, err := readRing(d)
		switch rings++; {
		case ring == nil:
			return err
		case rings == 1:
			outline = ring.Bound()
		// A second outline in a hole's place would otherwise vanish without a word.
		case polygon == nil || outline.Union(ring.Bound()) != outline:
			return errors.New("a hole must lie within ring 1; use a MultiPolygon for separate areas")
		}
		polygon = append(polygon, ring)
		return nil
	})
	return polygon, err
}

// readRing returns a ring left open, or nil if it encloses no area.
func readRing(d *json.Decoder) (ring orb.Ring, err error) {
	var position [2]*float64 // an altitude is dropped
	err = each(d, "position", func() error {
		if position = [2]*float64{}; d.Decode(&position) != nil {
			return errNoList
		}
		p, err := toPoint(position[0], position[1])
		ring = append(ring, p)
		return err
	})
	if err != nil {
		return nil, err
	}
	ring = slices.Compact(ring)
	if last := len(ring) - 1; last > 0 && ring[0] == ring[last] {
		ring = ring[:last]
	}
	if len(ring) < 3 || !slices.ContainsFunc(ring, func(p orb.Point) bool { return side(ring[0], ring[1], p) != 0 }) {
		return nil, nil
	}
	for i, from := range ring {
		// An edge from -180 to 180 does not cross the antimeridian: it is how GeoJSON spans the globe.
		to := ring[(i+1)%len(ring)]
		if span := math.Abs(to.Lon() - from.Lon()); span > 180 && span < 360 {
			return nil, fmt.Errorf("the edge from %v to %v crosses the antimeridian: split the area into a MultiPolygon at longitude 180", from, to)
		}
	}
	return ring, nil
}

func toPoint(longitude, latitude *float64) (orb.Point, error) {
	if longitude == nil || latitude == nil {
		return orb.Point{}, errors.New("needs a longitude and a latitude")
	}
	lon, lat := *longitude+0, *latitude+0 // adding zero turns -0 into 0, for the digest
	switch {
	case math.Abs(lon) > 360 || math.Abs(lat) > 360:
		return orb.Point{}, fmt.Errorf("[%.10g, %.10g] is not in degrees: convert projected coordinates to WGS 84 (EPSG:4326)", lon, lat)
	case math.Abs(lon) <= 90 && 90 < math.Abs(lat) && math.Abs(lat) <= 180:
		return orb.Point{}, fmt.Errorf("[%g, %g] has latitude and longitude swapped: longitude (±180) comes first", lon, lat)
	case math.Abs(lon) > 180 || math.Abs(lat) > 90:
		return orb.Point{}, fmt.Errorf("[%g, %g] is out of range: longitude (±180) comes first, then latitude (±90)", lon, lat)
	}
	return orb.Point{lon, lat}, nil
}
