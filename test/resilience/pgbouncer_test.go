package resilience_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/child"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

// pgBouncer returns the way to a database through a real pooler in transaction mode, which
// gives each transaction the next of a few sessions.
func pgBouncer(t *testing.T, databaseURL string) string {
	database, err := pgx.ParseConfig(databaseURL)
	require.NoError(t, err)
	port, file := tc.ReservePorts(t), filepath.Join(t.TempDir(), "pgbouncer.ini")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `[databases]
onecab = host=%s port=%d dbname=%s user=%s password=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 6
server_round_robin = 1
`, database.Host, database.Port, database.Database, database.User, database.Password, port), 0o600))
	binary, err := exec.LookPath("pgbouncer")
	if err != nil {
		binary = "/usr/sbin/pgbouncer"
	}
	cmd := exec.Command(binary, file)
	if os.Geteuid() == 0 { // which it refuses
		cmd.Args = append(cmd.Args, "--user", "nobody")
	}
	process, err := child.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err, "make test installs PgBouncer")
	t.Cleanup(func() { _ = process.Stop(syscall.SIGKILL, tc.Patience) })

	url := fmt.Sprintf("postgres://anyone@127.0.0.1:%d/onecab?sslmode=disable", port)
	tc.Await(t, func(c *assert.CollectT) {
		conn, err := pgx.Connect(t.Context(), url)
		require.NoError(c, err)
		require.NoError(c, conn.Close(t.Context()))
	})
	return url
}

func TestTwoNodesMigrateAndServeThroughPgBouncer(t *testing.T) {
	t.Parallel()
	url := pgBouncer(t, testdb.Postgres(t))
	c := tc.Start(t, tc.Options{Regions: 1, Postgres: inIndia(url)})
	second := c.AddNode(tc.India)
	underLoad(t, c, c.Cluster, func() { tc.Caller{T: t, API: second.Client}.Book("bom", "at the second node", "key") })
	c.AwaitWell()
	for _, n := range []*tc.Node{c.Node(tc.India), second} {
		assert.NotRegexp(t, `"level":"(WARN|ERROR)".*SQLSTATE`, n.Log())
	}

	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer func() { assert.NoError(t, conn.Close(t.Context())) }()
	for range 12 {
		var setting string
		require.NoError(t, conn.QueryRow(t.Context(), `SHOW enable_seqscan`, pgx.QueryExecModeSimpleProtocol).Scan(&setting))
		require.Equal(t, "on", setting, "a node left its settings in a session that others share")
	}
}
