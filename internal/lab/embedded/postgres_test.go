package embedded

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/child"
)

// TestMain doubles as a parent of both servers for a test to kill.
func TestMain(m *testing.M) {
	dir := os.Getenv("ONECAB_TEST_PARENT_DIR")
	if dir == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	p := must(StartInstalledPostgres(ctx, dir))
	fmt.Println(must(p.Database(ctx, "trips")), must(StartInstalledRedis(ctx)).URL)
	must(io.Copy(io.Discard, os.Stdin))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, dir string, find finder) *Postgres {
	t.Helper()
	p, err := startPostgres(t.Context(), dir, find)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Stop()) })
	return p
}

func database(t *testing.T, p *Postgres, name string) string {
	t.Helper()
	url, err := p.Database(t.Context(), name)
	require.NoError(t, err)
	return url
}

// query runs sql and returns its single column, a row to a line.
func query(t *testing.T, url, sql string) string {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	rows, _ := conn.Query(t.Context(), sql)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	require.NoError(t, conn.Close(t.Context()))
	return strings.Join(values, "\n")
}

func permissions(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

func TestPostgres(t *testing.T) {
	private := t.TempDir()
	require.NoError(t, os.Chmod(private, 0o700))
	dir := filepath.Join(private, "it's a dir")
	p := start(t, dir, findInstalled)
	url := database(t, p, "ap-south-1")
	assert.Regexp(t, `^PostgreSQL \d\S+ from /`, p.Description)

	t.Run("is durable and private", func(t *testing.T) {
		for setting, want := range map[string]string{
			"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "on", "synchronous_commit": "on",
			"shared_buffers": "1GB", "max_wal_size": "4GB", "max_connections": "300", "jit": "off", "server_encoding": "UTF8",
		} {
			assert.Equal(t, want, query(t, url, "SHOW "+setting), setting)
		}
		assert.Equal(t, "C", query(t, url, "SELECT DISTINCT datcollate FROM pg_database"))
		_, err := pgx.Connect(t.Context(), strings.Replace(url, p.password, "wrong", 1))
		assert.ErrorContains(t, err, "password authentication failed")
		assert.Equal(t, os.FileMode(0o600), permissions(t, filepath.Join(dir, "postgres.password")))
		assert.Equal(t, os.FileMode(0o700), permissions(t, private))
	})

	t.Run("takes any name that fits", func(t *testing.T) {
		const name = `São "Paulo"; 100%/?`
		var creators sync.WaitGroup
		for range 3 {
			creators.Go(func() {
				_, err := p.Database(t.Context(), name)
				assert.NoError(t, err)
			})
		}
		creators.Wait()
		assert.Equal(t, name, query(t, database(t, p, name), "SELECT current_database()"))
		_, err := p.Database(t.Context(), strings.Repeat("x", maxDatabaseName+1))
		assert.ErrorContains(t, err, "1 to 63 bytes")
	})

	t.Run("refuses a second start", func(t *testing.T) {
		_, err := StartInstalledPostgres(t.Context(), dir)
		assert.ErrorContains(t, err, "in use by another onecab")
		assert.True(t, listening(url))
	})

	t.Run("brings its data back", func(t *testing.T) {
		query(t, url, "CREATE TABLE trips AS SELECT 'kept' AS id")
		require.NoError(t, p.Stop())
		assert.False(t, listening(url))
		assert.Equal(t, "kept", query(t, database(t, start(t, dir, findInstalled), "ap-south-1"), "TABLE trips"))
	})

	t.Run("stops a leftover", func(t *testing.T) {
		c, err := lockCluster(dir)
		require.NoError(t, err)
		bin, err := c.prepare(t.Context(), findInstalled)
		require.NoError(t, err)
		leftover, _, err := c.serve(t.Context(), bin, io.Discard, freePort)
		require.NoError(t, err)
		require.NoError(t, c.unlock()) // as its parent's death would

		assert.Equal(t, "kept", query(t, database(t, start(t, dir, findInstalled), "ap-south-1"), "TABLE trips"))
		<-leftover.Done()
	})
}

func TestServersDieWithTheirParentAndLoseNoCommit(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(cmd.Environ(), "ONECAB_TEST_PARENT_DIR="+dir)
	cmd.Stderr = os.Stderr
	must(cmd.StdinPipe()) // held open, which keeps the parent waiting
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	parent, err := child.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	var postgresURL, redisURL string
	_, err = fmt.Fscanln(output, &postgresURL, &redisURL)
	require.NoError(t, err)
	query(t, postgresURL, "CREATE TABLE trips AS SELECT 'kept' AS id")

	require.NoError(t, parent.Stop(syscall.SIGKILL, patience))
	require.Eventually(t, func() bool { return !listening(postgresURL) && !listening(redisURL) }, patience, 10*time.Millisecond)
	assert.Equal(t, "kept", query(t, database(t, start(t, dir, findInstalled), "trips"), "TABLE trips"))
}

func TestAnInterruptedFirstStartCanBeRepeated(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := StartInstalledPostgres(ctx, dir)
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, listening(database(t, start(t, dir, findInstalled), "trips")))
}

func TestDataOfAnotherVersionIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	version := filepath.Join(dir, "postgres", "PG_VERSION")
	require.NoError(t, os.Mkdir(filepath.Dir(version), 0o700))
	require.NoError(t, os.WriteFile(version, []byte("8.4\n"), 0o600))

	_, err := StartPostgres(t.Context(), dir)
	assert.ErrorContains(t, err, "PostgreSQL 8.4 is not installed")
	assert.FileExists(t, version)
}
