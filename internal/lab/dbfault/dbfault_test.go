package dbfault_test

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/dbfault"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestMain(m *testing.M) { testdb.Main(m) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestFrozenConnectionsStayOpenAndSilent(t *testing.T) {
	t.Parallel()
	url := testdb.Postgres(t)
	proxy, err := dbfault.NewProxy(url)
	require.NoError(t, err)
	defer proxy.Close()
	holder, idle, direct := connect(t, proxy.URL()), connect(t, proxy.URL()), connect(t, url)
	_, err = holder.Exec(t.Context(), `SELECT pg_advisory_lock(1)`)
	require.NoError(t, err)

	proxy.Freeze()
	require.NoError(t, holder.Close(t.Context()))
	_, err = pgx.Connect(briefly(t), proxy.URL())
	require.ErrorIs(t, err, context.DeadlineExceeded)

	proxy.Thaw()
	require.NoError(t, connect(t, proxy.URL()).Ping(t.Context()))
	require.ErrorIs(t, idle.Ping(briefly(t)), context.DeadlineExceeded)
	var free bool
	require.NoError(t, direct.QueryRow(t.Context(), `SELECT pg_try_advisory_lock(1)`).Scan(&free))
	require.False(t, free, "the server was told that its client had gone")

	proxy.Close()
	_, err = direct.Exec(t.Context(), `SELECT pg_advisory_lock(1)`)
	require.NoError(t, err)
}

func TestOneDatabaseIsReadOnly(t *testing.T) {
	t.Parallel()
	write := func(conn *pgx.Conn) error {
		_, err := conn.Exec(t.Context(), `CREATE TABLE t (); DROP TABLE t`)
		return err
	}
	url := testdb.Postgres(t)
	old, neighbour := connect(t, url), connect(t, testdb.Postgres(t))

	require.NoError(t, dbfault.SetReadOnly(t.Context(), url, true))
	require.Error(t, old.Ping(t.Context()))
	require.ErrorContains(t, write(connect(t, url)), "read-only")
	require.NoError(t, write(neighbour))

	require.NoError(t, dbfault.SetReadOnly(t.Context(), url, false))
	require.NoError(t, write(connect(t, url)))

	require.NoError(t, dbfault.SetReadOnly(t.Context(), url, true))
	require.NoError(t, dbfault.Clear(t.Context(), url))
	require.NoError(t, write(connect(t, url)))
}

func TestOneDatabaseTellsTheWrongTime(t *testing.T) {
	t.Parallel()
	shift := func(conn *pgx.Conn) time.Duration {
		var now, clock time.Duration
		require.NoError(t, conn.QueryRow(t.Context(),
			`SELECT now() - pg_catalog.now(), clock_timestamp() - pg_catalog.now()`).Scan(&now, &clock))
		require.Equal(t, now, clock.Round(time.Hour))
		return now
	}
	url := testdb.Postgres(t)
	require.NoError(t, dbfault.ShiftClock(t.Context(), url, 0))
	conn := connect(t, url)
	for _, by := range []time.Duration{0, time.Hour, -2 * time.Hour} {
		require.NoError(t, dbfault.ShiftClock(t.Context(), url, by))
		require.Equal(t, by, shift(conn))
	}
	require.Zero(t, shift(connect(t, testdb.Postgres(t))))

	require.NoError(t, dbfault.Clear(t.Context(), url))
	require.Zero(t, shift(connect(t, url)))
}
