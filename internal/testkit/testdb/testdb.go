// Package testdb gives tests real PostgreSQL and Redis servers. A test that
// needs a server which is not installed fails; it is never skipped.
package testdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/lab/embedded"
)

const timeout = 2 * time.Minute

var (
	sharedPostgres func() (*embedded.Postgres, error) // set by Main
	databases      atomic.Int64
)

// Main runs the tests and exits. A package that uses [Postgres] calls it from
// TestMain, so that its tests share one server, which starts on first use and
// is removed at the end.
func Main(m *testing.M) {
	var (
		dir    string
		server *embedded.Postgres
	)
	sharedPostgres = sync.OnceValues(func() (_ *embedded.Postgres, err error) {
		if dir, err = os.MkdirTemp("", "onecab-testdb-"); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		server, err = embedded.StartInstalledPostgres(ctx, dir)
		return server, err
	})

	status := m.Run()

	var err error
	if server != nil {
		err = server.Stop()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, "testdb:", err)
		status = 1
	}
	os.Exit(status)
}

// Postgres returns the URL of an empty database that is dropped when t ends.
func Postgres(t testing.TB) string {
	t.Helper()
	if sharedPostgres == nil {
		t.Fatal("testdb.Postgres needs: func TestMain(m *testing.M) { testdb.Main(m) }")
	}
	server, err := sharedPostgres()
	check(t, err)
	name := fmt.Sprintf("test_%d", databases.Add(1))
	url, err := server.Database(t.Context(), name)
	check(t, err)
	t.Cleanup(func() { check(t, drop(server, name)) })
	return url
}

// Redis returns the URL of an empty server that is stopped when t ends.
func Redis(t testing.TB) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	server, err := embedded.StartInstalledRedis(ctx)
	check(t, err)
	t.Cleanup(func() { check(t, server.Stop()) })
	return server.URL
}

// drop also ends any connection that the test left open.
func drop(server *embedded.Postgres, name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	url, err := server.Database(ctx, "postgres")
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)")
	return errors.Join(err, conn.Close(ctx))
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, embedded.ErrNotInstalled) {
		t.Fatalf("%v\nRun `make test`, which installs the servers that the tests need.", err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
