package boundary

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/paulmach/orb"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// object is any GeoJSON object. orb's own decoder would read a missing or null
// coordinate as zero, and cannot say where in a file a fault lies.
type object struct {
	Type        string
	Features    []*object
	Geometry    *object
	Geometries  []*object
	Coordinates json.RawMessage
}

type position []*float64

// InUTF8 returns a document as valid UTF-8, however an editor saved it.
func InUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders replace, and never fail
	return bytes.ToValidUTF8(text, []byte("?"))
}

// decode returns the checked polygons of a document, their rings left open.
func decode(data []byte) (orb.MultiPolygon, error) {
	data = InUTF8(data)
	var root *object
	if err := json.Unmarshal(data, &root); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("not JSON at line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("not GeoJSON: %w", err)
	}
	return root.polygons()
}

func (o *object) polygons() (orb.MultiPolygon, error) {
	if o == nil {
		return nil, errors.New("no geometry")
	}
	switch o.Type {
	case "FeatureCollection":
		return collect("feature", o.Features, (*object).polygons)
	case "GeometryCollection":
		return collect("geometry", o.Geometries, (*object).polygons)
	case "Feature":
		return o.Geometry.polygons()
	case "MultiPolygon":
		var polygons [][][]position
		if err := json.Unmarshal(o.Coordinates, &polygons); err != nil {
			return nil, errors.New("a MultiPolygon's coordinates must be numbers nested as [[[[longitude, latitude], ...]]]")
		}
		return collect("polygon", polygons, toPolygon)
	case "Polygon":
		var rings [][]position
		if err := json.Unmarshal(o.Coordinates, &rings); err != nil {
			return nil, errors.New("a Polygon's coordinates must be numbers nested as [[[longitude, latitude], ...]]")
		}
		return toPolygon(rings)
	}
	return nil, fmt.Errorf("type %q is not Polygon, MultiPolygon, Feature or FeatureCollection", o.Type)
}

// collect joins what convert makes of each part, and names a part that fails.
func collect[Part any, All ~[]E, E any](noun string, parts []Part, convert func(Part) (All, error)) (All, error) {
	if len(parts) == 0 {
		return nil, fmt.Errorf("empty: needs at least one %s", noun)
	}
	var all All
	for i, part := range parts {
		converted, err := convert(part)
		if err != nil {
			return nil, fmt.Errorf("%s %d: %w", noun, i+1, err)
		}
		all = append(all, converted...)
	}
	return all, nil
}

func toPolygon(rings [][]position) (orb.MultiPolygon, error) {
	polygon, err := collect("ring", rings, toRing)
	if err != nil {
		return nil, err
	}
	// A second outline in a hole's place would otherwise vanish without a word.
	outline := polygon[0].Bound()
	for i, hole := range polygon[1:] {
		if outline.Union(hole.Bound()) != outline {
			return nil, fmt.Errorf("ring %d: a hole must lie within ring 1; use a MultiPolygon for separate areas", i+2)
		}
	}
	return orb.MultiPolygon{polygon}, nil
}

func toRing(positions []position) (orb.Polygon, error) {
	ring, err := collect("position", positions, toPoint)
	if err != nil {
		return nil, err
	}
	ring = slices.Compact(ring)
	if last := len(ring) - 1; ring[0] == ring[last] {
		ring = ring[:last]
	}
	if len(ring) < 3 || !slices.ContainsFunc(ring, func(p orb.Point) bool { return side(ring[0], ring[1], p) != 0 }) {
		return nil, errors.New("encloses no area: needs three corners that are not in line")
	}
	for i, from := range ring {
		// An edge from -180 to 180 is no crossing: it is how to span the globe.
		to := ring[(i+1)%len(ring)]
		if span := math.Abs(to.Lon() - from.Lon()); span > 180 && span < 360 {
			return nil, fmt.Errorf("the edge from %v to %v crosses the antimeridian: split the area into a MultiPolygon at longitude 180", from, to)
		}
	}
	return orb.Polygon{ring}, nil
}

func toPoint(p position) (orb.Ring, error) {
	if len(p) < 2 || p[0] == nil || p[1] == nil {
		return nil, errors.New("needs a longitude and a latitude")
	}
	lon, lat := *p[0]+0, *p[1]+0 // adding zero turns -0 into 0, for the digest
	switch {
	case math.Abs(lon) > 360 || math.Abs(lat) > 360:
		return nil, fmt.Errorf("[%.10g, %.10g] is not in degrees: convert projected coordinates to WGS 84 (EPSG:4326)", lon, lat)
	case math.Abs(lon) <= 90 && 90 < math.Abs(lat) && math.Abs(lat) <= 180:
		return nil, fmt.Errorf("[%g, %g] has latitude and longitude swapped: longitude (±180) comes first", lon, lat)
	case math.Abs(lon) > 180 || math.Abs(lat) > 90:
		return nil, fmt.Errorf("[%g, %g] is out of range: longitude (±180) comes first, then latitude (±90)", lon, lat)
	}
	return orb.Ring{{lon, lat}}, nil
}
