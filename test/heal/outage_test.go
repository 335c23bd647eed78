package heal_test

import (
	"cmp"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/internal/wire/transport"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// dial makes a bare connection, whose calls wait for a node however long it is silent.
func (c cluster) dial(address string, role auth.Role, subject string) *grpc.ClientConn {
	token, err := c.Dir.Token(role, subject)
	require.NoError(c.t, err)
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithPerRPCCredentials(transport.Bearer(token)), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, conn.Close()) })
	return conn
}

// requireFenced reads India's log, in which no booking may follow the news that
// the city has gone.
func (c cluster) requireFenced() {
	c.t.Helper()
	rows, _ := c.SQL(india).Query(tc.Context(c.t), `SELECT payload FROM log WHERE region = $1 ORDER BY position`, india)
	payloads, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	require.NoError(c.t, err)
	deposed := false
	for _, payload := range payloads {
		news := ledger.ReadNews(payload)
		require.False(c.t, deposed && len(news.Versions) > 0, "written after the failover: %v", news.Versions)
		for _, t := range news.Tenures {
			deposed = deposed || t.TakenFrom == india
		}
	}
	require.True(c.t, deposed)
}

func TestARegionThatWasDownAppliesItsDeadlinesFirst(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	c.Isolate(india)
	stale := assign(c.In(india), "rider", "before", "gone home")
	down := c.Node(india)
	down.Kill()
	c.operate("region", "failover", india, "--to", europe)
	current := assign(c.In(europe), "rider", "after", "on the way")
	c.operate("link", "restore", india, europe)

	// For India, hours pass.
	c.exec(india, `DELETE FROM link_cuts; UPDATE bookings SET due_at = now(); UPDATE lease SET renewed_at = now() - interval '3h'`)
	down.Env = append(down.Env, "ONECAB_LIMITS_PICKUP_SILENCE=1ms", "ONECAB_LIMITS_MATCHING=1ms")
	gate := c.closeGate(india, "bookings", "true")
	down.Spawn()
	gate.awaitCommit()
	log, err := peerv1.NewPeerServiceClient(c.dial(down.Listen.Peer, auth.Peer, europe)).Follow(tc.Context(t), &peerv1.FollowRequest{})
	require.NoError(t, err)
	_, err = log.Recv()
	require.ErrorContains(t, err, peer.ErrNotReady.Error())
	firstAnswer := make(chan *onecabv1.City)
	go func() {
		res, _ := down.ListCities(tc.Context(t), &onecabv1.ListCitiesRequest{}, grpc.WaitForReady(true))
		firstAnswer <- cmp.Or(res.GetCities()...)
	}()
	gate.open()
	require.Equal(t, europe, (<-firstAnswer).GetOwnerRegion(), "India served before it had asked who owns Mumbai")

	c.awaitHeard()
	c.AwaitAgreement()
	require.Equal(t, booking.NoDriver, c.In(europe).Get(stale.GetId()).GetCancelReason())
	require.Equal(t, booking.Assigned, c.In(europe).Get(current.GetId()).GetState())
	require.Empty(t, c.conflicts())
}

func TestAPausedNodeWritesNothingAfterAFailover(t *testing.T) {
	t.Parallel()
	for name, holdsLock := range map[string]bool{"while idle": false, "while it holds the log head": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, 2)
			paused := c.Node(india) // the leader, and the one that Europe knows
			other := tc.Caller{T: t, API: c.AddNode(india).Client}

			api, inFlight := onecabv1.NewBookingServiceClient(c.dial(paused.Listen.GRPC, auth.Backend, "test")), make(chan error, 1)
			book := func() {
				req := tc.Request("bom", "in flight", "key")
				req.OnPartition = onecabv1.OnPartition_ON_PARTITION_PARK
				_, err := api.BookRide(tc.Context(t), req)
				inFlight <- err
			}
			if holdsLock {
				c.pauseInMidWrite(paused, book)
			} else {
				paused.Pause()
				go book()
			}

			// The other node gets the lock, and takes the dispatching over.
			unharmed := assign(other, "unharmed", "key", "driver")
			c.operate("city", "failover", "bom", "--to", europe, "--no-fence")
			c.awaitSQL(india, `owner = $1 FROM tenures WHERE city = 'bom'`, europe)

			paused.Signal(syscall.SIGCONT)
			require.NoError(t, <-inFlight)
			c.AwaitAgreement()
			c.requireFenced()
			require.Equal(t, booking.Assigned, c.In(europe).Get(unharmed.GetId()).GetState())
			require.Equal(t, booking.Matching, c.In(europe).Get(booking.NewID("bom", "in flight", "key").String()).GetState())
		})
	}
}

// pauseInMidWrite has a node queue for the log head, pauses it, and then lets it have the lock.
func (c cluster) pauseInMidWrite(n *tc.Node, write func()) {
	ctx := tc.Context(c.t)
	tx, err := c.SQL(n.Region).Begin(ctx)
	require.NoError(c.t, err)
	defer func() { assert.NoError(c.t, tx.Rollback(ctx)) }()
	_, err = tx.Exec(ctx, `SELECT FROM cursors WHERE own FOR UPDATE`)
	require.NoError(c.t, err)
	go write()
	c.awaitSQL(n.Region, `EXISTS (`+backends+`wait_event_type = 'Lock' AND query LIKE '%FOR UPDATE')`)
	n.Pause()
}
