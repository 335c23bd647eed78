package boundary

import (
	"iter"
	"math"
	"slices"

	"github.com/paulmach/orb"
)

// sliver, about ten metres in degrees, is how far neighbours may overlap: no two
// surveys draw a border alike.
const sliver = 1e-4

// Overlap returns a point within both boundaries, unless they share only borders
// and slivers.
func (b *Boundary) Overlap(other *Boundary) (_ orb.Point, found bool) {
	if p, found := b.probe(other); found {
		return p, true
	}
	return other.probe(b)
}

// probe looks to either side of b's edges, between the places where other's cross
// them. Any area that the two share is bordered by such pieces of one or the other.
func (b *Boundary) probe(other *Boundary) (_ orb.Point, found bool) {
	for e := range b.index.edgesWithin(other.bound) {
		dx, dy := e.high[0]-e.low[0], e.high[1]-e.low[1]
		scale := sliver / math.Hypot(dx, dy)
		cuts := other.index.crossings(e)
		for i, to := range cuts[1:] {
			along := (cuts[i] + to) / 2
			for _, aside := range []float64{scale, -scale} {
				if p := (orb.Point{e.low[0] + along*dx - aside*dy, e.low[1] + along*dy + aside*dx}); other.containsWithMargin(p) && b.containsWithMargin(p) {
					return p, true
				}
			}
		}
	}
	return orb.Point{}, false
}

// containsWithMargin is Contains for a point and its surroundings. No point of a sliver passes
// it for both boundaries.
func (b *Boundary) containsWithMargin(p orb.Point) bool {
	return b.Contains(p) && !slices.ContainsFunc(p.Bound().Pad(sliver/2).ToRing(), func(corner orb.Point) bool { return !b.Contains(corner) })
}

// crossings returns where the index's edges meet e, as ascending fractions of its
// length from 0 to 1.
func (x *index) crossings(e edge) []float64 {
	cuts := []float64{0, 1}
	for f := range x.edgesWithin(e.bound()) {
		from, to := side(f.low, f.high, e.low), side(f.low, f.high, e.high)
		if from*to < 0 && side(e.low, e.high, f.low)*side(e.low, e.high, f.high) <= 0 {
			cuts = append(cuts, from/(from-to))
		}
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

// edgesWithin yields, once each, the edges whose own boxes meet a box.
func (x *index) edgesWithin(box orb.Bound) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		first := max(0, x.band(box.Bottom()))
		for band := first; band <= min(x.band(box.Top()), len(x.bands)-1); band++ {
			for _, e := range x.bands[band] {
				if band == max(first, x.band(e.low.Lat())) && e.bound().Intersects(box) && !yield(e) {
					return
				}
			}
		}
	}
}

func (e edge) bound() orb.Bound { return e.low.Bound().Extend(e.high) }
