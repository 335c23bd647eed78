package heal_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	clusterfile "github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/child"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Not parallel: regions that are starved of processor time see a partition, and
// then calls rightly fail.
func TestTwelveHandoversUnderLoadFailNoCall(t *testing.T) {
	c := start(t, 3)
	rides := c.startLoad(2)
	c.moveInCircles(12, func() { rides.awaitRides(3) })
	rides.stop()

	c.AwaitAgreement()
	require.EqualValues(t, 1301, mumbai(t, c.Node(america)).GetEpoch())
	for _, id := range rides.completed {
		require.Equal(t, booking.Completed, c.In(india).Get(id).GetState())
	}
	c.awaitSQL(india, `count(*) = $1 FROM bookings`, len(rides.completed))
	require.Empty(t, c.conflicts())
}

func TestFiftyHandoversLeakNothing(t *testing.T) {
	c := start(t, 2)
	ride := assign(c.In(india), "rider", "key", "driver")
	for _, region := range c.Names {
		stream, err := c.At(region).WatchBooking(t.Context(), &onecabv1.WatchBookingRequest{BookingId: ride.GetId()})
		require.NoError(t, err)
		_, err = stream.Recv()
		require.NoError(t, err)
	}
	c.moveInCircles(2, func() {}) // so that whatever is made on first use exists

	// The pools of connections to PostgreSQL and Redis grow on demand, up to a bound.
	gauges := map[string]func(require.TestingT) float64{}
	for _, region := range c.Names {
		node, db, redis := c.Node(region), c.SQL(region), c.Redis(region)
		gauges["goroutines in "+region] = func(r require.TestingT) float64 { return node.Metric(r, "go_goroutines") }
		gauges["descriptors in "+region] = func(r require.TestingT) float64 {
			var postgres float64
			require.NoError(r, db.QueryRow(t.Context(), `SELECT count(*) FROM (`+backends+`backend_type = 'client backend') AS b`).Scan(&postgres))
			clients, err := redis.ClientList(t.Context()).Result()
			require.NoError(r, err)
			return node.Metric(r, "process_open_fds") - postgres - float64(strings.Count(clients, "\n"))
		}
	}
	before := map[string]float64{}
	for name, read := range gauges {
		before[name] = read(t)
	}
	c.moveInCircles(50, func() {})

	const jitter = 5 // a leak in either role of a handover would add 25
	for name, read := range gauges {
		tc.Await(t, func(t *assert.CollectT) { require.LessOrEqual(t, read(t), before[name]+jitter, name) })
	}
}

func TestRidesAndStreamsCarryOnAfterAHandover(t *testing.T) {
	c := start(t, 3)
	at := c.In(india)
	trip := assign(at, "on board", "key", "driving").begin()
	offered, asked := at.Book("bom", "offered", "key"), at.Driver("bom", "asked", 100)
	offer := asked.AwaitOffer()
	waiting := at.Book("bom", "waiting", "key")

	var awaitEnds []func()
	for _, region := range c.Names { // the old owner, the new one and a bystander
		rider, err := c.At(region).WatchBooking(tc.Context(t), &onecabv1.WatchBookingRequest{BookingId: trip.GetId()})
		require.NoError(t, err)
		driver, err := c.At(region).WatchDriver(tc.Context(t), &onecabv1.WatchDriverRequest{DriverId: asked.ID, CityId: "bom"})
		require.NoError(t, err)
		tc.Until(t, rider, func(m *onecabv1.WatchBookingResponse) bool { return m.GetBooking().GetState() == booking.InTrip })
		tc.Until(t, driver, func(m *onecabv1.WatchDriverResponse) bool { return m.GetOffer().GetId() == offer.GetId() })
		awaitEnds = append(awaitEnds, func() {
			tc.Until(t, rider, func(m *onecabv1.WatchBookingResponse) bool {
				return m.GetBooking().GetState() == booking.Completed && !m.GetStale()
			})
			tc.Until(t, driver, func(m *onecabv1.WatchDriverResponse) bool {
				return m.GetBooking().GetId() == offered.GetId() && !m.GetStale()
			})
		})
	}

	require.Regexp(t, `bom +ap-south-1 \(epoch 101\) +eu-west-1 \(epoch 202\)`, c.operate("city", "move", "bom", "--to", europe))

	require.Equal(t, offer.GetId(), asked.Beat().GetOffer().GetId())
	_, err := asked.TryAccept(offer)
	require.NoError(t, err)
	trip.driver.Complete(trip.GetId(), nil)
	for _, await := range awaitEnds {
		await()
	}
	trip.driver.Beat()
	trip.driver.Take(waiting.GetId())
	c.AwaitAgreement()
	require.Empty(t, c.conflicts())
}

func TestOneRegionServesAfterADeathInMidHandover(t *testing.T) {
	t.Parallel()
	const freezing, ceding = `NEW.frozen_until IS NOT NULL`, `NEW.owner <> OLD.owner`
	for name, test := range map[string]struct {
		while, dies string
		owners      []string
	}{
		// The owner goes on alone, and succeeds unless the freeze lapses first.
		"the command":              {freezing, "", []string{europe, india}},
		"the target":               {freezing, europe, []string{india}},
		"the owner, having frozen": {freezing, india, []string{india}},
		"the owner, having ceded":  {ceding, india, []string{europe}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, 2)
			trip := assign(c.In(india), "rider", "key", "driver").begin()
			gate := c.closeGate(india, "tenures", test.while)
			move := tc.Command(t, "city", "move", "bom", "--to", europe, "--yes", "--cluster", c.Dir.Path(clusterfile.FileName))
			command, err := child.Start(move, syscall.SIGKILL)
			require.NoError(t, err)
			gate.awaitCommit()

			if victim := c.Node(test.dies); victim == nil {
				require.NoError(t, command.Stop(syscall.SIGKILL, tc.Patience))
				gate.open()
			} else {
				victim.Kill()
				gate.open()
				<-command.Done()
				require.Error(t, command.Err())
				victim.Start()
				c.awaitHeard()
			}

			trip.driver.Complete(trip.GetId(), nil)
			c.In(europe).Book("bom", "rider", "next")
			c.AwaitAgreement()
			require.Contains(t, test.owners, mumbai(t, c.Node(india)).GetOwnerRegion())
			require.Empty(t, c.conflicts())
		})
	}
}
