// Package boundary reads a region's outline from GeoJSON and tells whether a
// point lies within it.
//
// The model is planar, as GeoJSON's is: an edge is a straight line in longitude
// and latitude. Points put longitude first.
package boundary

import (
	"fmt"

	"github.com/paulmach/orb"
)

// Boundary is the union of some polygons. It is immutable.
type Boundary struct {
	index  index
	bound  orb.Bound
	digest string
}

// MaxBytes is the size of the largest document, which has some 700,000 vertices.
const MaxBytes = 16 << 20

// Parse reads the Polygons and MultiPolygons of any GeoJSON document, and passes over
// what has no area. Rings may wind either way and repeat vertices, and one that is left
// open is closed. Polygons may touch and overlap.
func Parse(data []byte) (*Boundary, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("invalid boundary: larger than the limit of %d MiB; simplify the outline", MaxBytes>>20)
	}
	polygons, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("invalid boundary: %w", err)
	}
	normalize(polygons)
	bound := polygons.Bound()
	return &Boundary{index: newIndex(polygons, bound), bound: bound, digest: digest(polygons)}, nil
}

// Contains reports whether p is within the boundary. Borders, including those
// of holes, are within. It does not allocate.
func (b *Boundary) Contains(p orb.Point) bool {
	// Unlike orb.Bound.Contains, this form turns NaN away.
	inBound := b.bound.Min[0] <= p[0] && p[0] <= b.bound.Max[0] && b.bound.Min[1] <= p[1] && p[1] <= b.bound.Max[1]
	return inBound && b.index.contains(p)
}

// Bound returns the smallest box that holds the boundary.
func (b *Boundary) Bound() orb.Bound { return b.bound }

// Digest identifies the geometry by a SHA-256 in hexadecimal. Formatting,
// properties, winding, repeated vertices, a ring's starting vertex and the
// order of polygons and holes do not affect it.
func (b *Boundary) Digest() string { return b.digest }
