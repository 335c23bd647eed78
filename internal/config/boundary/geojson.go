package boundary

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paulmach/orb"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxDepth is far beyond any real nesting of collections.
const maxDepth = 32

var errNoList = errors.New("must be a list")

// InUTF8 returns a document as valid UTF-8, however an editor saved it.
func InUTF8(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // these decoders replace, and never fail
	return bytes.ToValidUTF8(text, []byte("?"))
}

// document collects the polygons of a GeoJSON text as it streams by, and keeps nothing
// else. orb's own decoder would read a missing or null coordinate as zero, and cannot
// say where in a file a fault lies.
type document struct {
	*json.Decoder
	polygons orb.MultiPolygon
	// lastSkipped describes the last geometry that had no area.
	lastSkipped string
}

// decode returns the checked polygons of a document, their rings left open.
func decode(data []byte) (orb.MultiPolygon, error) {
	data = InUTF8(data)
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &ignored{})); ok {
		return nil, fmt.Errorf("not JSON at line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), syntax)
	}
	d := document{Decoder: json.NewDecoder(bytes.NewReader(data))}
	if err := d.object(0); err != nil {
		return nil, err
	}
	if len(d.polygons) == 0 {
		return nil, fmt.Errorf("encloses no area: it needs a Polygon or a MultiPolygon, and has %s", cmp.Or(d.lastSkipped, "no geometry"))
	}
	return d.polygons, nil
}

// ignored takes any JSON value.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// object reads any GeoJSON object, or null. Its members may come in any order.
func (d *document) object(depth int) error {
	switch open, err := d.Token(); {
	case err != nil || open == nil:
		return err
	case open != json.Delim('{'):
		return errors.New("not GeoJSON: must be an object with a type")
	case depth > maxDepth:
		return fmt.Errorf("collections are nested more than %d deep", maxDepth)
	}
	var (
		kind        string
		coordinates json.RawMessage
		child       = func() error { return d.object(depth + 1) }
	)
	for d.More() {
		member, err := d.Token()
		switch member {
		case nil: // err says why
		case "type":
			if d.Decode(&kind) != nil {
				err = errors.New("not GeoJSON: a type must be text")
			}
		case "features":
			err = each(d.Decoder, "feature", child)
		case "geometries":
			err = each(d.Decoder, "geometry", child)
		case "geometry":
			err = child()
		case "coordinates":
			err = d.Decode(&coordinates)
		default:
			err = d.Decode(&ignored{})
		}
		if errors.Is(err, errNoList) {
			return fmt.Errorf("not GeoJSON: %q must be a list", member)
		} else if err != nil {
			return err
		}
	}
	if _, err := d.Token(); err != nil {
		return err
	}
	return d.add(kind, json.NewDecoder(bytes.NewReader(coordinates)))
}

// add keeps what area an object's own coordinates enclose.
func (d *document) add(kind string, coordinates *json.Decoder) (err error) {
	addPolygon := func() error {
		polygon, err := readPolygon(coordinates)
		if polygon != nil {
			d.polygons = append(d.polygons, polygon)
		} else {
			d.lastSkipped = "a polygon without three corners that are not in line"
		}
		return err
	}
	nesting := "[[[longitude, latitude], ...]]"
	switch kind {
	case "FeatureCollection", "Feature", "GeometryCollection":
	case "Point", "MultiPoint", "LineString", "MultiLineString":
		d.lastSkipped = "a " + kind
	case "MultiPolygon":
		nesting, err = "["+nesting+"]", each(coordinates, "polygon", addPolygon)
	case "Polygon":
		err = addPolygon()
	default:
		return fmt.Errorf("not GeoJSON: type %.40q is no geometry, Feature or FeatureCollection", kind)
	}
	if errors.Is(err, errNoList) {
		return fmt.Errorf("a %s's coordinates must be numbers nested as %s", kind, nesting)
	}
	return err
}

// each calls read for every element of the list that comes next, and names one that
// fails. A null is an empty list.
func each(d *json.Decoder, noun string, read func() error) error {
	switch open, err := d.Token(); {
	case err == nil && open == nil:
		return nil
	case open != json.Delim('['):
		return errNoList
	}
	for i := 1; d.More(); i++ {
		if err := read(); err != nil {
			return fmt.Errorf("%s %d: %w", noun, i, err)
		}
	}
	_, err := d.Token()
	return err
}
