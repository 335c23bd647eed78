package commands_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/replay"
	"github.com/onecab/onecab/internal/lab/tripfile"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestASimulatedDriverResumesAfterAFailedCall(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 1})
	cities, err := c.Cities(tc.Context(t))
	require.NoError(t, err)
	for _, failing := range []string{"AcceptOffer", "Arrive", "StartTrip", "CompleteTrip"} {
		t.Run(failing, func(t *testing.T) {
			t.Parallel()
			var failed atomic.Bool
			run := replay.New(relay(t, c, c.Tokens, func(method string, forward func() error) error {
				if method != failing || failed.Swap(true) {
					return forward()
				}
				if method == "AcceptOffer" { // only one that took effect binds the driver
					assert.NoError(t, forward())
				}
				return status.Error(codes.Internal, "the client gives up at once, as it would after an outage of 30 s")
			}), 0)

			ctx, at := tc.Context(t), tc.Place("bom", 0)
			require.NoError(t, run.Run(ctx, []replay.Ride{{City: cities[0], Pickup: at, Dropoff: at}}, func() {}))
			require.NoError(t, ctx.Err(), "the run must end by itself")
			tally, err := run.Tally(ctx)
			require.NoError(t, err)
			assert.True(t, failed.Load())
			assert.Equal(t, 1, tally.Completed, "%+v", tally)
		})
	}
}

func TestPlanLocatesPickupsAsTheServerDoes(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 1})
	square := func(west float64) []byte {
		return fmt.Appendf(nil, `{"type": "Polygon", "coordinates": [[[%v,10],[%v,10],[%[2]v,11],[%[1]v,11]]]}`, west, west+1)
	}
	// The two share a border, which goes to the first in the topology and not in the alphabet.
	c.Reconfigure(tc.India, func(own *topology.Topology) {
		west := topology.City{ID: "west", Name: "West", Region: tc.India, Boundary: "west.geojson", Test: true, GeoJSON: square(10)}
		east := topology.City{ID: "east", Name: "East", Region: tc.India, Boundary: "east.geojson", Test: true, GeoJSON: square(11)}
		own.Cities = append(own.Cities, west, east)
	})
	var (
		trips = "pickup_lat,pickup_lon,dropoff_lat,dropoff_lon\n"
		want  []string
	)
	for _, lon := range []float64{9.9999999, 10, 10.5, 10.9999999, 11, 11, 11.0000001, 12, 12.0000001} {
		trips += fmt.Sprintf("10.5,%v,1,1\n", lon)
		if res, err := c.At(tc.India).ResolveCity(tc.Context(t), &onecabv1.ResolveCityRequest{Point: client.Point(10.5, lon)}); err == nil {
			want = append(want, res.GetCities()[0].GetId())
		}
	}
	require.Equal(t, slices.Concat(slices.Repeat([]string{"west"}, 5), []string{"east", "east"}), want)

	read := func() *tripfile.File {
		file, err := tripfile.Read(strings.NewReader(trips), tripfile.Options{})
		require.NoError(t, err)
		return file
	}
	for name, want := range map[string]struct {
		tokens cluster.Tokens
		asked  int32
		cities []string
	}{
		"only the shared border is asked about": {c.Tokens, 1, want},
		"a backend may not read the outlines":   {cluster.Tokens{Backend: c.Tokens.Backend}, 8, want},
	} {
		t.Run(name, func(t *testing.T) {
			var asked atomic.Int32
			file := read()
			plan, err := replay.NewPlan(tc.Context(t), relay(t, c, want.tokens, func(method string, forward func() error) error {
				if method == "ResolveCity" {
					asked.Add(1)
				}
				return forward()
			}), file, "USD")
			require.NoError(t, err)
			var cities []string
			for r, err := range plan.Rides() {
				require.NoError(t, err)
				cities = append(cities, r.City.GetId())
			}
			assert.Equal(t, want.cities, cities)
			assert.Equal(t, []tripfile.Skip{{Cause: "pickup is outside every city", Count: 2, FirstLines: []int{2, 10}}}, file.Skips)
			assert.Equal(t, want.asked, asked.Load())
		})
	}

	t.Run("it stops when interrupted", func(t *testing.T) {
		ctx, interrupt := context.WithCancel(tc.Context(t))
		defer interrupt()
		_, err := replay.NewPlan(ctx, relay(t, c, c.Tokens, func(method string, forward func() error) error {
			if method == "GetCityMap" {
				interrupt()
			}
			return forward()
		}), read(), "USD")
		require.ErrorIs(t, err, context.Canceled)
	})
}

func TestErrorsKeepEscapeSequencesAsText(t *testing.T) {
	c := tc.Start(t, tc.Options{Regions: 1})
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "trips.csv")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	for want, args := range map[string][]string{
		`[start_lat, \x1b[2Jé, \u009b2J, \x9b2J]`: {"simulate", file("start_lat,\x1b[2Jé,\u009b2J,\x9b2J\n")},
		`only zones (PULocationID\a)`:             {"simulate", file("PULocationID\a,DOLocationID\n")},
		`open \x1b[31m\r.csv`:                     {"simulate", "\x1b[31m\r.csv"},
		`unknown flag: --\u202e`:                  {"status", "--\u202e"},
		"Did you mean this?\n\tstatus":            {"statu"},
	} {
		assert.Contains(t, c.Run(args...).Stderr, want)
	}
}
