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
			polygon[i] = leastSpelling(ring)
		}
		slices.SortFunc(polygon[1:], compareRings)
	}
	slices.SortFunc(polygons, func(a, b orb.Polygon) int { return slices.CompareFunc(a, b, compareRings) })
}

// leastSpelling returns the first, in sort order, of the ways to walk an open
// ring. A ring that touches itself may pass its least vertex more than once.
func leastSpelling(ring orb.Ring) orb.Ring {
	least, start := slices.Clone(ring), slices.MinFunc(ring, comparePoints)
	for range 2 {
		for i, p := range ring {
			if p != start {
				continue
			}
			if walk := slices.Concat(ring[i:], ring[:i]); compareRings(walk, least) < 0 {
				least = walk
			}
		}
		slices.Reverse(ring)
	}
	return least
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
