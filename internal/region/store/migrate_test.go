package store

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestAMigrationWaitsForABackupAndLetsWritesPass(t *testing.T) {
	ctx, url := t.Context(), testdb.Postgres(t)
	s := node(t, url)
	exec(t, s, `DROP FUNCTION renew_tenures_version, note_unreported_node CASCADE`)
	exec(t, s, `ALTER TABLE cursors DROP tenures_version`)
	exec(t, s, `DELETE FROM goose_db_version WHERE version_id >= 6`)

	backup, err := pgx.Connect(ctx, url)
	require.NoError(t, err)
	_, err = backup.Exec(ctx, `BEGIN; LOCK cursors IN ACCESS SHARE MODE`)
	require.NoError(t, err)
	migrated := make(chan error)
	go func() {
		_, err := Migrate(ctx, url, "east")
		migrated <- err
	}()
	require.Eventually(t, func() (waits bool) {
		const sql = `SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
		return s.reads.QueryRow(ctx, sql).Scan(&waits) == nil && waits
	}, time.Minute, time.Millisecond)
	exec(t, s, `UPDATE cursors SET position = position`) // queued behind the migration, until that gives way

	require.NoError(t, backup.Close(ctx))
	require.NoError(t, <-migrated)
	do(t, s, addCities)
}
