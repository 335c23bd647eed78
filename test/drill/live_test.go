package drill_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/drill/check"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// endless leaves a test all the time it needs to end the drill in another way.
const endless = `
traffic: {riders: 2, drivers: 2}
timeline:
  - {at: 0s, do: isolate, region: owner, for: 5m}
  - {at: 1s, do: failover, to: secondary}
`

// thinSeed leaves all of Mumbai's crowd behind the cut of isolate-owner.
const thinSeed = "345275"

func live(c *tc.Cluster, args ...string) []string {
	return append([]string{"drill", "run", "--yes", "--seed", thinSeed, "--cluster", c.Dir.Path(cluster.FileName)}, args...)
}

func awaitFailover(t *testing.T, c *tc.Cluster) {
	tc.Await(t, func(wait *assert.CollectT) {
		cities, err := c.Cities(t.Context())
		require.NoError(wait, err)
		require.Equal(wait, tc.Europe, cities[0].GetOwnerRegion())
	})
}

// awaitPutBack returns once nothing of a drill is left to see or to do.
func awaitPutBack(t *testing.T, c *tc.Cluster) {
	tc.Await(t, func(wait *assert.CollectT) {
		statuses, failures, _ := c.Status(t.Context())
		require.Empty(wait, failures)
		for _, s := range statuses {
			assert.Equal(wait, tc.India, s.GetCities()[0].GetOwnerRegion())
			assert.Greater(wait, s.GetCities()[0].GetEpoch(), int32(300), "bom was taken, and handed back")
			assert.Zero(wait, s.GetActiveBookings()+s.GetOpenConflicts())
			for _, l := range s.GetLinks() {
				assert.Nil(wait, l.GetCutEndTime())
			}
		}
	})
}

func TestIsolationAndSplitBrainOnALiveCluster(t *testing.T) {
	c := tc.Start(t, tc.Options{})
	refused := c.Run("drill", "run", "split-brain")
	assert.Regexp(t, `(?s)Cut ap-south-1 off .* Take bom to eu-west-1 .* \[y/N\] .*not confirmed`, refused.Stderr)
	assert.Contains(t, c.Run("drill", "run", "kill-node", "--yes").Stderr, "add --local")
	assert.Empty(t, c.Sandbox.Intents())

	start(t, tc.Command(t, live(c, "isolate-owner")...))().requirePassed(t)
	o := start(t, tc.Command(t, live(c, "split-brain")...))()
	o.requirePassed(t)
	assert.NotEmpty(t, o.Stories)
	awaitPutBack(t, c)
}

func TestAKilledDrillIsCleanedUp(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2})
	cmd := tc.Command(t, live(c, drillFile(t, endless))...)
	wait := start(t, cmd)
	awaitFailover(t, c)
	require.NoError(t, cmd.Process.Kill())
	wait()
	awaitPutBack(t, c)
}

func TestADrillGivesWayToRealCities(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2})
	makeLondonReal(t, c)
	file := drillFile(t, endless)
	assert.Contains(t, c.Run("drill", "run", file, "--yes").Stderr, "real cities depend on (lon); pass --allow-real-cities")

	wait := start(t, tc.Command(t, live(c, file, "--allow-real-cities")...))
	awaitFailover(t, c)
	for range 10 {
		_, err := c.At(tc.India).BookRide(tc.Context(t), &onecabv1.BookRideRequest{RiderId: "real", Pickup: client.Point(51.507, -0.128), Dropoff: client.Point(51.5, -0.1)})
		if err == nil { // the drill has given way already
			break
		}
	}
	o := wait()
	assert.Equal(t, 1, o.status)
	assert.Equal(t, check.Inconclusive, o.Verdict)
	assert.Contains(t, strings.Join(o.Doubts, "\n"), "bookings in real cities succeeded, below the threshold of 95%")

	london, err := c.Any().ListBookings(tc.Context(t), &onecabv1.ListBookingsRequest{CityId: "lon"})
	require.NoError(t, err)
	for _, b := range london.GetBookings() {
		assert.Equal(t, "real", b.GetRiderId())
		_, err := c.Any().CancelBooking(tc.Context(t), &onecabv1.CancelBookingRequest{BookingId: b.GetId()})
		require.NoError(t, err)
	}
	awaitPutBack(t, c)
}

func makeLondonReal(t *testing.T, c *tc.Cluster) {
	path := c.Dir.Path("topology.yaml")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	before, london, _ := strings.Cut(string(text), "id: lon")
	require.NoError(t, os.WriteFile(path, []byte(before+"id: lon"+strings.Replace(london, "test: true", "test: false", 1)), 0o600))
	for _, region := range c.Names {
		c.Node(region).Kill()
		c.Node(region).Start()
	}
}
