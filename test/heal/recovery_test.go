package heal_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/reconcile"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/region/health"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

const shortRetention = "ONECAB_LOG_RETENTION=500ms"

func (c cluster) awaitTrimmed(regions ...string) {
	c.t.Helper()
	for _, region := range regions {
		c.awaitSQL(region, `NOT EXISTS (SELECT FROM log)`)
	}
}

// postgresTool runs a program of the server's own version on a region's database.
func (c cluster) postgresTool(region, tool string, args ...string) {
	c.t.Helper()
	var dir string
	require.NoError(c.t, c.SQL(region).QueryRow(tc.Context(c.t), `SELECT setting FROM pg_config WHERE name = 'BINDIR'`).Scan(&dir))
	out, err := exec.Command(filepath.Join(dir, tool), append(args, "--dbname", c.Node(region).PostgresURL)...).CombinedOutput()
	require.NoError(c.t, err, "%s", out)
}

func TestAPeerBehindTheRetainedLogCatchesUp(t *testing.T) {
	t.Parallel()
	c := start(t, 3, shortRetention)
	ended := c.In(india).Book("bom", "rider", "old")
	c.awaitCopy(europe, ended)
	c.Isolate(europe)
	c.In(india).Cancel(ended.GetId())
	missed := c.In(india).Book("bom", "rider", "new")
	c.awaitCopy(america, missed)

	// What is trimmed includes India's record of the failover, which would heal the split.
	c.operate("city", "failover", "bom", "--to", europe)
	c.awaitSQL(america, `healed_at IS NOT NULL FROM splits`)
	c.awaitTrimmed(india, america)
	c.restore(europe, america)
	c.In(europe).Driver("bom", "driver", 100).Take(missed.GetId())
	c.Rejoin(europe)

	c.awaitHealed(europe)
	c.awaitCopy(europe, c.In(america).Book("nyc", "new yorker", "key"))
	c.AwaitAgreement()
	require.Empty(t, c.conflicts())
}

func TestANewRegionJoins(t *testing.T) {
	t.Parallel()
	c := start(t, 2, shortRetention)
	trip := assign(c.In(india), "rider", "key", "driver").begin()
	c.operate("city", "move", "lon", "--to", india)
	c.awaitTrimmed(india, europe)

	c.AddRegion()
	c.Node(india).AwaitAlarm(health.AlarmUnknownPeer, america)
	require.Contains(t, c.refused("city", "move", "bom", "--to", america), "us-east-1")
	c.restart(india, europe)
	c.awaitCopy(america, trip.Booking)
	c.AwaitWell()

	c.In(america).Book("nyc", "new yorker", "key")
	c.operate("city", "move", "bom", "--to", america)
	trip.driver.Caller = c.In(america)
	trip.driver.Complete(trip.GetId(), nil)
	c.AwaitAgreement()
	require.Regexp(t, `ap-south-1 +lon \(201\)`, c.operate("status"))
}

func TestARestoredDatabaseIsNoticedAndRecovered(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	at, dump := c.In(india), filepath.Join(t.TempDir(), "india.dump")
	trip := assign(at, "on board", "key", "driver")
	c.postgresTool(india, "pg_dump", "--format=custom", "--file", dump)

	trip.begin().driver.Complete(trip.GetId(), nil)
	c.AwaitAgreement()
	c.cut(india, europe)
	tail := at.Book("bom", "after the dump", "key") // only America gets this
	c.awaitCopy(america, tail)
	c.Node(india).Kill()
	c.postgresTool(india, "pg_restore", "--clean", "--single-transaction", dump)
	c.Node(india).Start()
	c.Rejoin(india)

	c.awaitAlarms(india, replication.AlarmRestored)
	c.awaitAlarms(europe, replication.AlarmDiverged)
	require.Contains(t, c.operate("status"), "run: onecab region recover ap-south-1")
	require.Contains(t, c.refused("city", "move", "lon", "--to", india), "onecab region recover ap-south-1")

	// Until it is repaired the region goes on, and rewrites history as it does.
	at.Cancel(trip.GetId())
	meanwhile := at.Book("bom", "before the repair", "key")
	c.cut(india, america)
	require.Contains(t, c.refused("region", "recover", india), "--skip-unreachable")
	c.restore(india, america)
	require.Regexp(t, `bom +ap-south-1 \(epoch 201\)`, c.operate("region", "recover", india))

	c.awaitCopy(europe, at.Book("bom", "after the repair", "key"))
	c.AwaitAgreement()
	require.Equal(t, booking.Completed, at.Get(trip.GetId()).GetState())
	require.Equal(t, booking.Matching, at.Get(tail.GetId()).GetState())
	require.Equal(t, booking.Matching, at.Get(meanwhile.GetId()).GetState())
	for _, region := range c.Names {
		c.awaitAlarms(region)
	}
}

func TestARegionIsRebuiltOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	trip := assign(c.In(india), "rider", "key", "driver").begin()
	c.awaitCopy(europe, trip.Booking)
	c.Node(india).Kill()
	c.operate("region", "failover", india, "--to", europe)

	c.exec(india, `DROP SCHEMA public CASCADE; CREATE SCHEMA public`)
	c.Node(india).Start()
	c.awaitHeard()
	c.awaitAlarms(india, replication.AlarmRestored)
	c.operate("region", "recover", india)
	c.awaitHealed(europe)
	c.operate("region", "failback", india)

	trip.driver.Complete(trip.GetId(), nil)
	c.AwaitAgreement()
	require.Empty(t, c.conflicts())
}

func TestDamageBlocksNoOtherBooking(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	at := c.In(india)
	rotten := at.Book("bom", "rotten row", "key")
	c.awaitCopy(europe, rotten)

	c.Isolate(india)
	at.Book("bom", "rotten record", "key")
	c.exec(india, `UPDATE log SET payload = '\xff' WHERE (region, position) = (SELECT region, position FROM cursors WHERE own)`)
	c.exec(europe, `UPDATE bookings SET version = '\xff'`)
	at.Cancel(rotten.GetId())
	sound := at.Book("bom", "sound", "key")
	c.Rejoin(india)

	c.awaitCopy(europe, sound)
	c.awaitAlarms(europe, ledger.AlarmUnreadable, replication.AlarmUnapplied)
	require.Contains(t, c.operate("status"), rotten.GetId())
	require.Contains(t, c.refused("city", "move", "bom", "--to", europe), "onecab region recover eu-west-1")

	// Nor does it stop the reconciler of a region that must take the city all the same.
	c.operate("city", "failover", "bom", "--to", europe)
	c.In(europe).Driver("bom", "driver", 100).Take(sound.GetId())
	c.awaitAlarms(europe, ledger.AlarmUnreadable, replication.AlarmUnapplied, reconcile.AlarmStuck)

	c.exec(europe, `DELETE FROM bookings WHERE digest = $1`, digest(rotten))
	require.Contains(t, c.operate("region", "recover", europe), "got 2 versions")
	c.AwaitAgreement()
	c.awaitAlarms(europe)
}

func TestATopologyMismatchRaisesAnAlarmAndStopsNothing(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	const smaller = `{"type": "Polygon", "coordinates": [[[-0.2, 51.4], [0, 51.4], [0, 51.6], [-0.2, 51.6], [-0.2, 51.4]]]}`
	c.Reconfigure(europe, func(t *topology.Topology) { t.City("lon").GeoJSON = []byte(smaller) })
	for _, region := range c.Names {
		c.awaitAlarms(region, health.AlarmTopology)
	}
	require.Contains(t, c.operate("status"), "city lon")
	c.awaitCopy(europe, assign(c.In(india), "rider", "key", "driver").Booking)

	c.Reconfigure(europe, func(t *topology.Topology) { t.Region(india).Number, t.Region(europe).Number = 2, 1 })
	c.awaitHeard()
	for _, verb := range []string{"move", "failover"} {
		require.Contains(t, c.refused("city", verb, "bom", "--to", europe), "eu-west-1 may take no city: ap-south-1 has its number")
	}
	c.awaitCopy(india, c.In(europe).Book("lon", "londoner", "key"))

	c.Reconfigure(europe, func(*topology.Topology) {})
	for _, region := range c.Names {
		c.awaitAlarms(region)
	}
}
