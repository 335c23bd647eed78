package topology_test

import (
	"testing"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/topology"
)

func TestTheDefaultCitiesCoverTheirAirports(t *testing.T) {
	regions, err := topology.Load("")
	require.NoError(t, err)
	for place, want := range map[orb.Point]string{
		{72.868, 19.090}: "bom", {-0.454, 51.470}: "lon",
		{-73.778, 40.641}: "nyc", {-73.874, 40.777}: "nyc", {-74.175, 40.690}: "nyc", {-74.15, 40.58}: "nyc", {-73.87, 40.85}: "nyc",
	} {
		require.Equal(t, want, regions.Locate(place).ID, place)
	}
	require.Nil(t, regions.Locate(orb.Point{-87.63, 41.88}))
}
