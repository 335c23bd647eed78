package boundary

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"

	"github.com/paulmach/orb"
)

// normalize puts rings, holes and polygons in an order that does not depend on
// how they were written down.
func normalize(polygons orb.MultiPolygon) {
	for _, polygon := range polygons {
		for i, ring := range polygon {
			polygon[i] = canonicalRing(ring)
		}
		slices.SortFunc(polygon[1:], compareRings)
	}
	slices.SortFunc(polygons, func(a, b orb.Polygon) int { return slices.CompareFunc(a, b, compareRings) })
}

// canonicalRing returns the first, in sort order, of the ways to walk an open ring.
func canonicalRing(ring orb.Ring) orb.Ring {
	forward := leastRotation(ring)
	slices.Reverse(ring)
	return slices.MinFunc([]orb.Ring{forward, leastRotation(ring)}, compareRings)
}

// leastRotation takes linear time, even if a ring passes its least vertex many times.
// Two candidate starts are compared, and the greater moves past what they had in common.
func leastRotation(ring orb.Ring) orb.Ring {
	n, start, rival := len(ring), 0, 1
	for common := 0; rival < n && common < n; {
		switch order := comparePoints(ring[(start+common)%n], ring[(rival+common)%n]); {
		case order == 0:
			common++
		case order < 0:
			rival, common = rival+common+1, 0
		default:
			start = max(start+common+1, rival)
			rival, common = start+1, 0
		}
	}
	return slices.Concat(ring[start:], ring[:start])
}

func compareRings(a, b orb.Ring) int { return slices.CompareFunc(a, b, comparePoints) }

func comparePoints(a, b orb.Point) int {
	return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1]))
}

func digest(polygons orb.MultiPolygon) string {
	var data []byte
	put := func(n uint64) { data = binary.BigEndian.AppendUint64(data, n) }
	for _, polygon := range polygons {
		put(uint64(len(polygon)))
		for _, ring := range polygon {
			put(uint64(len(ring)))
			for _, p := range ring {
				put(math.Float64bits(p[0]))
				put(math.Float64bits(p[1]))
			}
		}
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
