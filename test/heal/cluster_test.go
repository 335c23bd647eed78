// Package heal_test moves cities between regions, splits them, and repairs
// regions, on real nodes and through the operator's commands.
package heal_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const india, europe, america = tc.India, tc.Europe, tc.America

func TestMain(m *testing.M) { tc.Main(m) }

// unhurried keeps a slow machine from running into a ride's deadlines.
var unhurried = []string{
	"ONECAB_LIMITS_OFFER=1h", "ONECAB_DISPATCH_CLAIM=1h", "ONECAB_DISPATCH_HEARTBEAT_TIMEOUT=1h",
	"ONECAB_LIMITS_MATCHING=1h", "ONECAB_LIMITS_PICKUP_SILENCE=1h", "ONECAB_LIMITS_TRIP_SILENCE=1h",
}

// cluster is a test cluster with an operator at its controls.
type cluster struct {
	*tc.Cluster
	t testing.TB
}

func start(t testing.TB, regions int, env ...string) cluster {
	t.Helper()
	return cluster{tc.Start(t, tc.Options{Regions: regions, Env: slices.Concat(unhurried, env)}), t}
}

// operate runs a command that must succeed, and returns all that it printed.
func (c cluster) operate(args ...string) string {
	c.t.Helper()
	out := c.Run(append(args, "--yes")...)
	require.Zero(c.t, out.Status, out.Stderr)
	return out.Stderr + out.Stdout
}

// refused runs a command that must fail, and returns why it did.
func (c cluster) refused(args ...string) string {
	c.t.Helper()
	out := c.Run(append(args, "--yes")...)
	require.NotZero(c.t, out.Status, out.Stdout)
	return out.Stderr
}

// splitMumbai leaves Mumbai served by India, cut off, under epoch 101, and by
// Europe under epoch 202.
func (c cluster) splitMumbai() {
	c.t.Helper()
	c.Isolate(india)
	c.operate("city", "failover", "bom", "--to", europe, "--no-fence")
}

// setLink cuts one link for a while, or restores it, and waits for both ends to notice.
func (c cluster) setLink(a, b string, cutFor time.Duration) {
	c.t.Helper()
	tc.Await(c.t, func(t *assert.CollectT) {
		change, err := c.SetLink(c.t.Context(), a, b, cutFor)
		require.NoError(t, err)
		require.True(t, change.Settled && len(change.Untold) == 0)
	})
}

func (c cluster) cut(a, b string)     { c.setLink(a, b, time.Hour) }
func (c cluster) restore(a, b string) { c.setLink(a, b, 0) }

// awaitHeard returns once all regions have heard each other afresh. A peer that
// restarts quickly never counts as unreachable, though its connection broke.
func (c cluster) awaitHeard() {
	c.t.Helper()
	since := time.Now()
	for _, region := range c.Names {
		require.NoError(c.t, c.AwaitLinks(tc.Context(c.t), region, func(l *onecabv1.Link) bool {
			return l.GetReachable() && l.GetLastHeardTime().AsTime().After(since)
		}))
	}
}

// restart stops and starts the first node of some regions.
func (c cluster) restart(regions ...string) {
	for _, region := range regions {
		c.Node(region).Stop()
		c.Node(region).Start()
	}
	c.awaitHeard()
}

// mumbai returns the city as a node knows it.
func mumbai(t testing.TB, n *tc.Node) *onecabv1.City {
	t.Helper()
	res, err := n.ResolveCity(tc.Context(t), &onecabv1.ResolveCityRequest{Point: tc.Place("bom", 0)})
	require.NoError(t, err)
	return res.GetCities()[0]
}

// awaitOwner returns once a node knows a region as Mumbai's owner.
func (c cluster) awaitOwner(n *tc.Node, region string) {
	c.t.Helper()
	tc.Await(c.t, func(t *assert.CollectT) { require.Equal(t, region, mumbai(c.t, n).GetOwnerRegion()) })
}

func (c cluster) exec(region, sql string, args ...any) {
	c.t.Helper()
	db := c.SQL(region)
	defer db.Close()
	_, err := db.Exec(tc.Context(c.t), sql, args...)
	require.NoError(c.t, err)
}

// awaitSQL returns once a condition holds in a region's database.
func (c cluster) awaitSQL(region, condition string, args ...any) {
	c.t.Helper()
	db := c.SQL(region)
	defer db.Close()
	tc.Await(c.t, func(t *assert.CollectT) {
		var holds bool
		require.NoError(t, db.QueryRow(c.t.Context(), "SELECT "+condition, args...).Scan(&holds))
		require.True(t, holds, "in %s: %s", region, condition)
	})
}

func digest(b *onecabv1.Booking) booking.Digest {
	id, _ := booking.ParseID(b.GetId())
	return id.Digest
}

// awaitCopy returns once a region's database holds a version of a booking, or a later one.
func (c cluster) awaitCopy(region string, b *onecabv1.Booking) {
	c.t.Helper()
	c.awaitSQL(region, `EXISTS (SELECT FROM bookings WHERE digest = $1 AND revision >= $2)`, digest(b), b.GetRevision())
}

// gate stops a region's commit in the middle, so that a test can strike there.
type gate struct {
	c      cluster
	region string
}

// closeGate holds back each commit that updates a table's row under a condition.
func (c cluster) closeGate(region, table, when string) gate {
	c.exec(region, `CREATE TABLE gate (); INSERT INTO gate DEFAULT VALUES;
		CREATE FUNCTION wait_at_gate() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW; END $$;
		CREATE TRIGGER gate BEFORE UPDATE ON `+table+` FOR EACH ROW WHEN (`+when+`) EXECUTE FUNCTION wait_at_gate()`)
	return gate{c, region}
}

const backends = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND `

func (g gate) awaitCommit() { g.c.awaitSQL(g.region, `EXISTS (`+backends+`wait_event = 'PgSleep')`) }
func (g gate) open()        { g.c.exec(g.region, `DELETE FROM gate`) }

// listed runs a command, and decodes one list of its JSON result.
func listed[M any, P interface {
	*M
	proto.Message
}](c cluster, key string, args ...string) (list []P) {
	c.t.Helper()
	var result map[string][]json.RawMessage
	c.RunJSON(&result, args...)
	for _, item := range result[key] {
		m := P(new(M))
		require.NoError(c.t, protojson.Unmarshal(item, m))
		list = append(list, m)
	}
	return list
}

func (c cluster) conflicts(flags ...string) []*onecabv1.Conflict {
	c.t.Helper()
	return listed[onecabv1.Conflict](c, "conflicts", append([]string{"conflicts"}, flags...)...)
}

// receipt returns the receipt of the cluster's one failover.
func (c cluster) receipt() *onecabv1.Receipt {
	c.t.Helper()
	receipts := listed[onecabv1.Receipt](c, "receipts", "conflicts")
	require.Len(c.t, receipts, 1)
	return receipts[0]
}

// awaitAlarms returns once a region has exactly the alarms of some kinds.
func (c cluster) awaitAlarms(region string, kinds ...string) {
	c.t.Helper()
	tc.Await(c.t, func(t *assert.CollectT) {
		status, err := c.At(region).GetStatus(c.t.Context(), &onecabv1.GetStatusRequest{})
		require.NoError(t, err)
		var raised []string
		for _, alarm := range status.GetAlarms() {
			raised = append(raised, alarm.GetKind())
		}
		require.ElementsMatch(t, kinds, raised, "in %s: %v", region, status.GetAlarms())
	})
}

// whyMissing returns the details of the BOOKING_NOT_FOUND that a region answers with.
func (c cluster) whyMissing(t require.TestingT, region, id string) map[string]string {
	_, err := c.At(region).GetBooking(c.t.Context(), &onecabv1.GetBookingRequest{BookingId: id})
	require.ErrorIs(t, err, client.BookingNotFound)
	var failure *client.Error
	require.ErrorAs(t, err, &failure)
	return failure.Details
}

// awaitHealed returns once Mumbai's owner is sure that no region holds a booking unknown to it.
func (c cluster) awaitHealed(owner string) {
	c.t.Helper()
	never := booking.NewID("bom", "nobody", "never").String()
	tc.Await(c.t, func(t *assert.CollectT) { require.Equal(t, "false", c.whyMissing(t, owner, never)["mayExist"]) })
}

// cab is a booking in Mumbai with its driver.
type cab struct {
	*onecabv1.Booking
	driver tc.Driver
}

// assign books a ride in Mumbai and has a driver, who must be the only free one, take it.
func assign(at tc.Caller, rider, key, driver string) cab {
	at.T.Helper()
	id := at.Book("bom", rider, key).GetId()
	d := at.Driver("bom", driver, 100)
	return cab{d.Take(id), d}
}

func (c cab) begin() cab { return cab{c.driver.Begin(c.GetId()), c.driver} }

func requireDuplicate(t testing.TB, loser *onecabv1.Booking, winners ...string) {
	t.Helper()
	require.Equal(t, booking.Duplicate, loser.GetCancelReason(), "%v", loser)
	require.Contains(t, winners, loser.GetSupersededBy())
}
