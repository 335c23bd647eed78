package boundary_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/config/boundary"
)

const (
	square = `[[0,0],[9,0],[9,9],[0,9],[0,0]]`
	pond   = `[[1,1],[2,1],[2,2],[1,1]]`
	lake   = `[[5,5],[7,5],[7,7],[5,7],[5,5]]`
	island = `[[20,20],[21,20],[21,21],[20,20]]`
	park   = `[` + square + `,` + pond + `,` + lake + `]`
)

func polygon(rings string) string { return `{"type":"Polygon","coordinates":` + rings + `}` }

func multiPolygon(polygons string) string {
	return `{"type":"MultiPolygon","coordinates":` + polygons + `}`
}

func feature(geometry string) string {
	return `{"type":"Feature","properties":{"name":"Zürich"},"geometry":` + geometry + `}`
}

func features(list string) string { return `{"type":"FeatureCollection","features":[` + list + `]}` }

func parse(t require.TestingT, text string) *boundary.Boundary {
	b, err := boundary.Parse([]byte(text))
	require.NoError(t, err)
	return b
}

func parseShape(t require.TestingT, shape orb.MultiPolygon) *boundary.Boundary {
	coordinates, err := json.Marshal(shape)
	require.NoError(t, err)
	return parse(t, multiPolygon(string(coordinates)))
}

func TestContains(t *testing.T) {
	b := parse(t, multiPolygon(`[`+park+`,[`+island+`],[[[8,8],[12,8],[12,12],[8,8]]]]`))
	assert.Equal(t, orb.Bound{Max: orb.Point{21, 21}}, b.Bound())
	for name, p := range map[string]orb.Point{
		"interior": {3, 5}, "corner": {0, 0}, "top edge": {4, 9}, "edge of a hole": {6, 7},
		"second polygon": {20.9, 20.1}, "overlap": {8.9, 8.1}, "northernmost": {21, 21},
	} {
		assert.True(t, b.Contains(p), name)
	}
	for name, p := range map[string]orb.Point{
		"hole": {6, 6}, "between polygons": {15, 15}, "in line with an edge": {10, 0},
		"far away": {-70, 40}, "NaN latitude": {3, math.NaN()}, "NaN longitude": {math.NaN(), 3},
	} {
		assert.False(t, b.Contains(p), name)
	}
}

func TestAreasAtTheAntimeridian(t *testing.T) {
	split := parse(t, multiPolygon(`[[[[179,0],[180,0],[180,1],[179,1]]],[[[-180,0],[-179,0],[-179,1],[-180,1]]]]`))
	assert.True(t, split.Contains(orb.Point{179.5, 0.5}))
	assert.True(t, split.Contains(orb.Point{-179.5, 0.5}))
	assert.False(t, split.Contains(orb.Point{0, 0.5}))

	world := parse(t, polygon(`[[[-180,-90],[180,-90],[180,90],[-180,90],[-180,-90]]]`))
	assert.True(t, world.Contains(orb.Point{0, 0.5}))
}

func TestSpecksFarApartMakeASmallIndex(t *testing.T) {
	b := parse(t, multiPolygon(`[[[[0,0],[1,0],[0,1e-12]]],[[[0,80],[1,80],[0,80.000000000001]]]]`))
	assert.True(t, b.Contains(orb.Point{0.5, 80}))
}

func TestDigestIgnoresSpelling(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(feature(polygon(park)))
	require.NoError(t, err)
	withSquare := func(ring string) string { return polygon(`[` + ring + `,` + pond + `,` + lake + `]`) }
	want := parse(t, polygon(park)).Digest()
	for name, text := range map[string]string{
		"feature":             feature(polygon(park)),
		"feature collection":  features(feature(multiPolygon(`[` + park + `]`))),
		"geometry collection": `{"type":"GeometryCollection","geometries":[` + polygon(park) + `]}`,
		"byte-order mark":     "\ufeff" + polygon(park),
		"UTF-16":              utf16,
		"order of holes":      polygon(`[` + square + `,` + lake + `,` + pond + `]`),
		"clockwise":           withSquare(`[[0,0],[0,9],[9,9],[9,0],[0,0]]`),
		"another start":       withSquare(`[[9,9],[0,9],[0,0],[9,0],[9,9]]`),
		"repeated vertices":   withSquare(`[[0,0],[0,0],[9,0],[9,9],[9,9],[0,9],[0,0],[0,0]]`),
		"left open":           withSquare(`[[0,0],[9,0],[9,9],[0,9]]`),
		"altitude":            withSquare(`[[0,0,5],[9,0,5],[9,9,6],[0,9,5],[0,0,5]]`),
		"number formats":      withSquare(`[[-0.0, 0], [9.00, 0], [0.9e1, 9], [0, 9], [0, 0]]`),
	} {
		assert.Equal(t, want, parse(t, text).Digest(), name)
	}
	assert.Equal(t,
		parse(t, multiPolygon(`[`+park+`,[`+island+`]]`)).Digest(),
		parse(t, features(feature(polygon(`[`+island+`]`))+`,`+feature(polygon(park)))).Digest(),
		"order of polygons")
}

func TestWhatHasNoAreaIsPassedOver(t *testing.T) {
	want := parse(t, polygon(park)).Digest()
	for _, other := range []string{
		`null`, `{"type":"Point","coordinates":[50,50,3]}`, `{"type":"MultiPoint","coordinates":[]}`,
		`{"type":"LineString","coordinates":` + island + `}`, `{"type":"MultiLineString","coordinates":[` + island + `]}`,
		`{"type":"GeometryCollection","geometries":[]}`,
		`{"geometries":[{"type":"GeometryCollection","geometries":[{"coordinates":[1,1],"type":"Point"}]}],"type":"GeometryCollection"}`,
		polygon(`[]`), polygon(`null`), polygon(`[[]]`), polygon(`[[[30,30],[31,31],[32,32],[30,30]]]`), multiPolygon(`[]`), multiPolygon(`[[]]`),
	} {
		assert.Equal(t, want, parse(t, features(feature(other)+`,`+feature(polygon(park)))).Digest(), other)
	}
	for _, text := range []string{
		polygon(`[` + square + `,[[3,3],[3,3],[3,3],[3,3]],` + pond + `,` + lake + `]`),
		`{"bbox":[0,0,9,9],"id":7,"geometry":` + polygon(park) + `,"type":"Feature","properties":{"type":"Polygon","geometry":1},
			"Type":"district","centerline":` + polygon(`[`+island+`]`) + `}`,
	} {
		assert.Equal(t, want, parse(t, text).Digest(), text)
	}
}

func TestADocumentHasALimit(t *testing.T) {
	_, err := boundary.Parse([]byte(polygon(park) + strings.Repeat(" ", boundary.MaxBytes)))
	assert.ErrorContains(t, err, "limit of 16 MiB")
}

// Regions of different releases compare digests.
func TestDigestIsStable(t *testing.T) {
	assert.Equal(t, "86165000a44585d74fa5b3868f463c2b456d4595ec9ec298c6ba413f08909ff0", parse(t, polygon(`[[[0,0],[9,0],[9,1],[0,0],[9,5],[9,9],[0,0],[1,9],[0,9]]]`)).Digest())
}

func TestDigestIgnoresWhereARingThatTouchesItselfStarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		corner := rapid.SampledFrom([]orb.Point{{0, 0}, {1, 0}, {0, 1}})
		ring := append(rapid.SliceOfN(corner, 0, 12).Draw(t, "corners"), orb.Point{0, 0}, orb.Point{1, 0}, orb.Point{0, 1})
		start := rapid.IntRange(0, len(ring)).Draw(t, "start")
		turned := slices.Concat(ring[start:], ring[:start])
		require.Equal(t, parseShape(t, orb.MultiPolygon{{ring}}).Digest(), parseShape(t, orb.MultiPolygon{{turned}}).Digest())
	})
}

func TestDigestFollowsGeometry(t *testing.T) {
	want := parse(t, polygon(`[`+square+`,`+pond+`]`)).Digest()
	for name, text := range map[string]string{
		"moved vertex":      polygon(`[[[0,0],[9,0],[9,9.0000001],[0,9]],` + pond + `]`),
		"no hole":           polygon(`[` + square + `]`),
		"hole made polygon": multiPolygon(`[[` + square + `],[` + pond + `]]`),
	} {
		assert.NotEqual(t, want, parse(t, text).Digest(), name)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{``, "not JSON at line 1"},
		{"{\n\"type\": Polygon}", "not JSON at line 2"},
		{`[]`, "not GeoJSON"},
		{`null`, "no geometry"},
		{features(``), "encloses no area: it needs a Polygon or a MultiPolygon, and has no geometry"},
		{features(feature(polygon(park)) + `,` + feature(`{"type":"Circle"}`)), `feature 2: not GeoJSON: type "Circle"`},
		{feature(`{"type":"LineString","coordinates":` + square + `}`), "encloses no area: it needs a Polygon or a MultiPolygon, and has a LineString"},
		{`{"type":"FeatureCollection","features":3}`, `"features" must be a list`},
		{`{"type":"Polygon"}`, "nested as [[[longitude"},
		{strings.Repeat(`{"geometry":`, 99) + `null` + strings.Repeat(`}`, 99), "nested more than 32 deep"},
		{polygon(square), "nested as [[[longitude"},
		{multiPolygon(park), "nested as [[[[longitude"},
		{polygon(`[]`), "encloses no area"},
		{multiPolygon(`[` + park + `,[[[]]]]`), "polygon 2: ring 1: position 1: needs a longitude"},
		{polygon(`[[[1,1]]]`), "encloses no area"},
		{polygon(`[[[0,0],[1,1],[0,0]]]`), "encloses no area"},
		{polygon(`[[[0,0],[1,1],[2,2],[0,0]]]`), "encloses no area"},
		{polygon(`[[[0,0],[1],[1,1]]]`), "position 2: needs a longitude and a latitude"},
		{polygon(`[[[0,0],[1,null],[1,1]]]`), "position 2: needs a longitude and a latitude"},
		{polygon(`[[[35,139],[36,139],[36,140]]]`), "longitude (±180) comes first"},
		{polygon(`[[[530000,180000],[531000,180000],[531000,181000]]]`), "[530000, 180000] is not in degrees"},
		{polygon(`[[[179,0],[-179,0],[-179,1],[179,1]]]`), "crosses the antimeridian"},
		{polygon(`[` + square + `,` + island + `]`), "ring 2: a hole must lie within ring 1"},
	} {
		_, err := boundary.Parse([]byte(test.text))
		assert.ErrorContains(t, err, test.want, test.text)
	}
}

// star returns a closed ring that visits each radius in turn around a centre.
func star(centre orb.Point, radii []float64, snap func(float64) float64) orb.Ring {
	var ring orb.Ring
	for i, r := range radii {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(len(radii)))
		ring = append(ring, orb.Point{snap(centre[0] + r*cos), snap(centre[1] + r*sin)})
	}
	return append(ring, ring[0])
}

func TestContainsAgreesWithOrb(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Whole degrees put many points level with vertices, or exactly on edges.
		var shape orb.MultiPolygon
		for range rapid.IntRange(1, 4).Draw(t, "polygons") {
			centre := orb.Point{rapid.Float64Range(-20, 20).Draw(t, "lon"), rapid.Float64Range(-20, 20).Draw(t, "lat")}
			rings := orb.Polygon{star(centre, rapid.SliceOfN(rapid.Float64Range(12, 25), 5, 40).Draw(t, "outline"), math.Round)}
			if rapid.Bool().Draw(t, "has hole") {
				rings = append(rings, star(centre, rapid.SliceOfN(rapid.Float64Range(3, 7), 3, 9).Draw(t, "hole"), math.Round))
			}
			if rapid.Bool().Draw(t, "clockwise") {
				rings[0].Reverse()
			}
			shape = append(shape, rings)
		}
		b := parseShape(t, shape)
		for lon := -46.0; lon <= 46; lon++ {
			for lat := -46.0; lat <= 46; lat += 0.5 {
				p := orb.Point{lon, lat}
				// orb nudges a point that is level with a vertex, and can miss a border so.
				if got := b.Contains(p); got != planar.MultiPolygonContains(shape, p) && (!got || planar.DistanceFrom(shape, p) > 1e-12) {
					t.Fatalf("Contains(%v) = %v in %v", p, got, shape)
				}
			}
		}
	})
}

// coastline is as detailed as a city's official outline.
func coastline(t require.TestingT) *boundary.Boundary {
	radii := make([]float64, 70_000)
	for i := range radii {
		radii[i] = 0.2 + 0.05*math.Sin(float64(i)/200) + 0.001*math.Sin(float64(i)/7)
	}
	return parseShape(t, orb.MultiPolygon{{star(orb.Point{-74, 40.7}, radii, func(x float64) float64 { return x })}})
}

func TestContainsDoesNotAllocate(t *testing.T) {
	b := coastline(t)
	assert.Zero(t, testing.AllocsPerRun(100, func() { b.Contains(orb.Point{-74, 40.7}) }))
}

func BenchmarkContains(b *testing.B) {
	coast := coastline(b)
	for i := 0; b.Loop(); i++ {
		coast.Contains(orb.Point{-74.25 + float64(i%997)/2000, 40.45 + float64(i%991)/2000})
	}
}

func TestShippedRegionsCoverTheirAirports(t *testing.T) {
	for region, places := range map[string]struct{ in, out []orb.Point }{
		"bom": {in: []orb.Point{{72.866, 19.090}}, out: []orb.Point{{73.86, 18.52}}},
		"lon": {in: []orb.Point{{-0.488, 51.472}, {-0.454, 51.470}, {0.055, 51.505}}, out: []orb.Point{{-0.18, 51.15}}},
		"nyc": {in: []orb.Point{{-73.778, 40.641}, {-73.874, 40.777}, {-74.175, 40.690}}, out: []orb.Point{{-73.54, 41.05}}},
	} {
		text, err := os.ReadFile(filepath.Join("..", "..", "..", "regions", region+".geojson"))
		require.NoError(t, err)
		b := parse(t, string(text))
		for _, p := range places.in {
			assert.True(t, b.Contains(p), "%s should cover %v", region, p)
		}
		for _, p := range places.out {
			assert.False(t, b.Contains(p), "%s should not cover %v", region, p)
		}
	}
}

func TestAnOutlineIsServedAsUTF8(t *testing.T) {
	for saved, want := range map[string]string{
		"\xff\xfe{\x00\xe3\x00}\x00": "{ã}", "\xfe\xff\x00{\x00\xe3\x00}": "{ã}", "\ufeff{ã}": "{ã}", "{\xe3}": "{?}",
	} {
		require.Equal(t, want, string(boundary.InUTF8([]byte(saved))))
	}
}
