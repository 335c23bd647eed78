package topology_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/topology"
)

const oneRegion = "regions:\n- {name: a, number: 1, grpc: 'a:1', http: 'https://a:2', peer: 'a:3'}\n"

// around returns a small square about a position, its numbers in the order given.
func around(x, y float64) *fstest.MapFile {
	return &fstest.MapFile{Data: fmt.Appendf(nil, `{"type":"Polygon","coordinates":[[[%[1]g,%[2]g],[%[3]g,%[2]g],[%[3]g,%[4]g],[%[1]g,%[4]g]]]}`, x-.1, y-.1, x+.1, y+.1)}
}

func read(yaml string, boundary *fstest.MapFile) error {
	_, err := topology.Read("t.yaml", fstest.MapFS{"t.yaml": {Data: []byte(yaml)}, "b.json": boundary}.ReadFile)
	return err
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	require.EqualError(t, read(oneRegion+`- {name: b, number: 1, grpc: 'b:1', http: 'https://b:2', peer: b, colour: red}
cities:
- {id: one, region: a, boundary: b.json, limits: {offer: 10}}
- {id: two, region: c, boundary: b.json}
- {id: two, region: a, boundary: gone.json, test: yes}
`, around(10, 20)), `t.yaml: regions[1].colour: unknown key
t.yaml: cities[0].limits.offer: "10" needs a unit of ms, s, m or h, as in 30s or 1h30m
t.yaml: cities[2].test: "yes" must be true or false
t.yaml: regions[1].number: a and b share number 1
t.yaml: regions[1].peer: must be HOST:PORT, not "b"
t.yaml: cities[1].region: "c" is not among the regions
t.yaml: cities[1].boundary: b.json: two overlaps one at latitude 20.00000, longitude 9.90010
t.yaml: cities[2].id: two is listed twice
t.yaml: cities[2].boundary: gone.json: open gone.json: file does not exist`)
}

func TestSwappedCoordinatesAreNamed(t *testing.T) {
	city := func(more string) string {
		return oneRegion + "cities:\n- {id: c, region: a, boundary: b.json" + more + "}"
	}
	const london, svalbard = ", centre: {latitude: 51.5, longitude: -0.1}", ", centre: {latitude: 78.2, longitude: 15.6}"
	require.ErrorContains(t, read(city(""), around(35.7, 139.7)), "swapped", "Tokyo, out of range")
	require.ErrorContains(t, read(city(""), around(40.7, -74)), "swapped", "New York, in Antarctica")
	require.ErrorContains(t, read(city(""), around(19.1, 72.9)), "swapped", "Mumbai, in the Arctic")
	require.ErrorContains(t, read(city(london), around(51.5, -0.1)), "swapped")
	require.ErrorContains(t, read(city(london), around(2.3, 48.9)), "away from the city's centre")
	require.NoError(t, read(city(london), around(-0.1, 51.5)))
	require.NoError(t, read(city(svalbard), around(15.6, 78.2)))
}
