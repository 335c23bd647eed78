package boundary

import (
	"iter"

	"github.com/paulmach/orb"
)

const (
	// edgeCopies bounds the index's size: on average an edge is filed in this
	// many bands besides its first.
	edgeCopies = 2
	// minRise, in degrees, keeps the arithmetic finite for the thinnest area.
	minRise = 1e-9
)

// An index files edges by band of latitude, so that a ray cast east from a
// point meets only the few edges that reach the point's band.
type index struct {
	bands          [][]edge // within a band, the edges of one polygon are adjacent
	south          float64
	bandsPerDegree float64
}

type edge struct {
	low, high orb.Point // by latitude
	polygon   int
}

func edgesOf(polygons orb.MultiPolygon) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		for id, polygon := range polygons {
			for _, ring := range polygon {
				for i, low := range ring {
					high := ring[(i+1)%len(ring)]
					if low.Lat() > high.Lat() {
						low, high = high, low
					}
					if !yield(edge{low, high, id}) {
						return
					}
				}
			}
		}
	}
}

func newIndex(polygons orb.MultiPolygon, bound orb.Bound) index {
	var edges, rise float64
	for e := range edgesOf(polygons) {
		edges, rise = edges+1, rise+e.high.Lat()-e.low.Lat()
	}

	// Small islands that are far apart would otherwise need a huge number of thin bands.
	rise = max(rise, bound.Top()-bound.Bottom(), minRise)
	x := index{south: bound.Bottom(), bandsPerDegree: edgeCopies * edges / rise}
	x.bands = make([][]edge, x.band(bound.Top())+1)
	// Bands that grew as they filled would take twice the memory.
	sizes := make([]int, len(x.bands))
	for e := range edgesOf(polygons) {
		for band := x.band(e.low.Lat()); band <= x.band(e.high.Lat()); band++ {
			sizes[band]++
		}
	}
	for band, size := range sizes {
		x.bands[band] = make([]edge, 0, size)
	}
	for e := range edgesOf(polygons) {
		for band := x.band(e.low.Lat()); band <= x.band(e.high.Lat()); band++ {
			x.bands[band] = append(x.bands[band], e)
		}
	}
	return x
}

func (x *index) band(lat float64) int { return int((lat - x.south) * x.bandsPerDegree) }

// contains applies the even-odd rule to each polygon in turn, which handles
// holes and either winding. p must lie within the bound.
func (x *index) contains(p orb.Point) bool {
	inside, polygon := false, 0
	for _, e := range x.bands[x.band(p.Lat())] {
		if e.polygon != polygon {
			if inside {
				return true
			}
			polygon = e.polygon
		}
		if p.Lat() < e.low.Lat() || p.Lat() > e.high.Lat() {
			continue
		}
		switch s := side(e.low, e.high, p); {
		case s > 0 && p.Lat() < e.high.Lat(): // half open, so that a vertex counts once
			inside = !inside
		case s == 0 && min(e.low.Lon(), e.high.Lon()) <= p.Lon() && p.Lon() <= max(e.low.Lon(), e.high.Lon()):
			return true
		}
	}
	return inside
}

// side is positive if p is left of the line from a to b, and zero if it is on
// it. The conversions forbid fused multiply-add, so that nodes agree whatever
// their processor.
func side(a, b, p orb.Point) float64 {
	return float64((b[0]-a[0])*(p[1]-a[1])) - float64((b[1]-a[1])*(p[0]-a[0]))
}
