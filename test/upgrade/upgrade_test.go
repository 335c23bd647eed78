package upgrade_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const india, europe, america = tc.India, tc.Europe, tc.America

// cities names each region's own city.
var cities = map[string]string{india: "bom", europe: "lon", america: "nyc"}

func TestRegionsUpgradeOneAtATime(t *testing.T) {
	t.Parallel()
	c := startReleased(t)

	// The release fills the regions, and leaves New York split between two of them.
	readers := c.followEvents()
	c.parkRidesInEveryState()
	c.splitAndHealMumbai()
	before := c.takeSnapshot()
	split := c.splitNewYork()

	// Europe goes first, with an old and a new node side by side.
	traffic := c.startTraffic("bom", "lon")
	oldNode, newNode := c.Node(europe), c.AddNode(europe)
	c.raceForRiders(oldNode, newNode)
	c.rideThroughBoth(oldNode, newNode)
	c.awaitLagging(newNode, "a node of "+europe+" that reports no format", india, america+" (never heard)")
	c.upgrade(europe, traffic)
	newNode.Stop()
	c.requireUnchanged(before, europe)

	// A new and an old region heal a split, and hand cities to each other.
	c.healNewYork(split)
	traffic.add("nyc")
	c.handOver("nyc", america, traffic)
	c.handOver("bom", europe, traffic)
	c.handOver("bom", india, traffic)
	c.requireUnchanged(before, c.Names...)
	c.requireConditionalCancels()

	c.upgrade(india, traffic)
	c.upgrade(america, traffic)
	traffic.stop()
	c.AwaitAgreement()
	c.requireUnchanged(before, c.Names...)

	// This build goes on with what the release began.
	c.requireKeysReplay()
	c.finishParkedRides()
	c.requireEachRidePaidOnce()
	readers.requireEveryEventOnce()
	c.requireFormatsAreRemembered()
}

// deployment is three regions, and all the rides that the test has booked in them.
type deployment struct {
	*tc.Cluster
	t *testing.T
	// token was issued by the release, and backend repeats its calls in all regions with it.
	token   string
	backend *client.Client

	parked, finished []*ride
}

func startReleased(t *testing.T) *deployment {
	binary := released(t)
	c := &deployment{t: t, Cluster: tc.Start(t, tc.Options{
		Binary: binary,
		Env:    tc.Patient("ONECAB_LIMITS_MATCHING=1h", "ONECAB_LIMITS_PICKUP_SILENCE=1h", "ONECAB_LIMITS_TRIP_SILENCE=1h"),
	})}
	c.token = output(t, tc.CommandOf(binary, "token", "create", "--key", c.Dir.Path("signing.key"), "--subject", "backend"))
	c.backend = c.connect(c.Node(india), c.Node(europe), c.Node(america))
	return c
}

func (c *deployment) connect(nodes ...*tc.Node) *client.Client {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.Listen.GRPC)
	}
	api, err := client.New(addresses, c.token)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, api.Close()) })
	return api
}

// upgrade replaces a region's first node with this build, on the same settings file.
func (c *deployment) upgrade(region string, traffic *traffic) {
	n := c.Node(region)
	n.Stop()
	n.Binary = ""
	n.Start()
	traffic.awaitRides()
}

// operate runs one of this build's commands, which must succeed.
func (c *deployment) operate(args ...string) {
	c.t.Helper()
	out := c.Run(append(args, "--yes")...)
	require.Zero(c.t, out.Status, out.Stderr)
}

func (c *deployment) handOver(city, to string, traffic *traffic) {
	c.operate("city", "move", city, "--to", to)
	traffic.awaitRides()
}

// splitAndHealMumbai leaves a verdict of each rule, two rides under review, and a
// conflict that is open and one that is closed.
func (c *deployment) splitAndHealMumbai() {
	c.Isolate(india)
	c.operate("city", "failover", "bom", "--to", europe, "--no-fence")
	former, taker := c.At(india), c.At(europe)

	c.park(former, newRide("bom", "one key"), booking.Assigned)
	c.drive(taker, newRide("bom", "one key"), booking.Matching)
	for rider, state := range map[string]booking.State{"two keys": booking.Assigned, "boarded twice": booking.InTrip, "boarded twice too": booking.InTrip} {
		c.park(former, newRide("bom", rider), state)
		c.park(taker, newRide("bom", rider+" again").by("bom "+rider), state)
	}
	picked, left := newRide("bom", "picked up"), newRide("bom", "left behind")
	left.drivers, picked.drivers = picked.drivers[:1], picked.drivers[:1]
	c.park(former, picked, booking.Assigned)
	c.park(taker, left, booking.Assigned)

	c.Rejoin(india)
	c.AwaitAgreement()
	open, err := taker.ListConflicts(tc.Context(c.t), &onecabv1.ListConflictsRequest{NeedsOperatorOnly: true})
	require.NoError(c.t, err)
	require.Len(c.t, open.GetConflicts(), 2)
	_, err = taker.CloseConflict(tc.Context(c.t), &onecabv1.CloseConflictRequest{ConflictId: open.GetConflicts()[0].GetId(), Note: "rang the rider"})
	require.NoError(c.t, err)
	c.operate("city", "move", "bom", "--to", india)
}

// split is the rides on the two sides of a split that has yet to heal.
type split struct{ fork, senior, junior *ride }

// splitNewYork leaves the city served by America, which is cut off, and by Europe.
func (c *deployment) splitNewYork() split {
	c.Isolate(america)
	c.operate("city", "failover", "nyc", "--to", europe, "--no-fence")
	s := split{newRide("nyc", "one key"), newRide("nyc", "two keys"), newRide("nyc", "two keys again").by("nyc two keys")}
	c.park(c.At(america), s.fork, booking.InTrip)
	c.drive(c.At(europe), newRide("nyc", "one key"), booking.Matching)
	c.park(c.At(america), s.senior, booking.Assigned)
	c.park(c.At(europe), s.junior, booking.Assigned)
	return s
}

func (c *deployment) healNewYork(s split) {
	c.Rejoin(america)
	for _, region := range []string{europe, america} {
		at := c.In(region)
		tc.Await(c.t, func(t *assert.CollectT) { require.Equal(t, booking.Duplicate, at.Get(s.junior.id).GetCancelReason()) })
		tc.Await(c.t, func(t *assert.CollectT) { require.Equal(t, booking.InTrip, at.Get(s.fork.id).GetState()) })
		require.Equal(c.t, booking.Assigned, at.Get(s.senior.id).GetState())
	}
}

// raceForRiders checks that two nodes of one region act as one, whatever each remembers.
func (c *deployment) raceForRiders(a, b *tc.Node) {
	city, ctx := cities[a.Region], tc.Context(c.t)
	type answer struct {
		*onecabv1.BookRideResponse
		err error
	}
	race := func(rider, keyAtA, keyAtB string) (first, second answer) {
		answers := make(chan answer)
		for n, key := range map[*tc.Node]string{a: keyAtA, b: keyAtB} {
			go func() {
				res, err := n.BookRide(ctx, tc.Request(city, rider, key))
				answers <- answer{res, err}
			}()
		}
		if first, second = <-answers, <-answers; first.err != nil {
			return second, first
		}
		return first, second
	}
	for i := range 10 {
		winner, loser := race(fmt.Sprint("two phones ", i), "a", "b")
		require.NoError(c.t, winner.err)
		require.ErrorIs(c.t, loser.err, client.RiderHasActiveBooking)

		first, second := race(fmt.Sprint("double tap ", i), "key", "key")
		require.NoError(c.t, first.err)
		require.NoError(c.t, second.err)
		require.NotEqual(c.t, first.GetReplayed(), second.GetReplayed(), "one of the two books")

		// Each node in turn has just seen the rider's booking, when the other ends it.
		here, there := tc.Caller{T: c.t, API: a.Client}, tc.Caller{T: c.t, API: b.Client}
		rider := fmt.Sprint("undecided ", i)
		id := here.Book(city, rider, "first").GetId()
		here.Book(city, rider, "first")
		there.Cancel(id)
		require.Equal(c.t, booking.Cancelled, here.Book(city, rider, "first").GetState())
		here.Cancel(here.Book(city, rider, "second").GetId())
		a, b = b, a
	}
}

// rideThroughBoth takes rides whose steps go to two nodes of one region in turn.
func (c *deployment) rideThroughBoth(a, b *tc.Node) {
	nodes := []*tc.Node{a, b}
	for first := range nodes {
		r := newRide(cities[a.Region], fmt.Sprint("through both ", first))
		for i, state := range []booking.State{booking.Matching, booking.Assigned, booking.Arrived, booking.InTrip, booking.Completed} {
			c.drive(nodes[(first+i)%2].Client, r, state)
		}
		c.finished = append(c.finished, r)
	}
}
