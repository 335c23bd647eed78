// Package store keeps a region's truth in PostgreSQL. Every change to a booking
// or a tenure goes through one path: the group commit in commit.go.
package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/onecab/onecab/internal/batch"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/wake"
)

const (
	readConns = 12
	// ioTimeout bounds a statement that runs for many callers, whose own deadlines
	// must not end it.
	ioTimeout = 15 * time.Second
	// pollEvery covers for a lost wake-up.
	pollEvery = 500 * time.Millisecond
)

// New bookings are deferrable. More of them waiting would add delay, not throughput.
var queueLimits = batch.Limits{Batch: 1024, Normal: 16384, Deferrable: 2048}

// Every query here has one right plan, an index scan, however small the tables
// were when it was prepared. These settings affect speed alone.
const plannerSettings = `SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off;
	SET enable_mergejoin = off; SET jit = off; SET plan_cache_mode = force_generic_plan`

//go:embed migrations/*.sql
var migrations embed.FS

// Store is one node's handle on its region's database.
type Store struct {
	region *ledger.Region
	hub    *wake.Hub
	reads  *pgxpool.Pool
	writes *pgxpool.Pool // of one connection, which no reader can hold up
	schema int64

	commands  *batch.Queue[ledger.Command]
	lookups   *batch.Queue[*lookup]
	observers []func(*ledger.Changes)
	last      known // touched only by the commit in hand

	refreshing sync.Mutex
	tenures    atomic.Pointer[ledger.Tenures]
}

// Open connects to a region's database and migrates it. Call Run next.
func Open(ctx context.Context, url string, region *ledger.Region, hub *wake.Hub) (_ *Store, err error) {
	s := &Store{region: region, hub: hub}
	s.commands = batch.New(queueLimits, s.commitBatch)
	s.lookups = batch.New(queueLimits, s.lookUpApart)
	if s.reads, err = connect(ctx, url, readConns, plannerSettings); err != nil {
		return nil, err
	}
	if s.writes, err = connect(ctx, url, 1, writerSettings+plannerSettings); err != nil {
		s.reads.Close()
		return nil, err
	}
	for _, step := range []func(context.Context) error{s.checkDurable, s.migrate, s.claimDatabase, s.RefreshTenures} {
		if err := step(ctx); err != nil {
			s.Close()
			return nil, fmt.Errorf("open PostgreSQL: %w", err)
		}
	}
	return s, nil
}

// Migrate brings a region's database up to date, as Open does, and returns the
// version of its schema.
func Migrate(ctx context.Context, url, region string) (version int64, err error) {
	s, err := Open(ctx, url, &ledger.Region{Name: region}, &wake.Hub{})
	if err != nil {
		return 0, err
	}
	s.Close()
	return s.schema, nil
}

// CheckURL fails if Open could not read a URL.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // which quotes the URL, and can miss the password in a malformed one
		return nil, errors.New("not a URL such as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full, or a file that it names is missing")
	}
	return config, nil
}

func connect(ctx context.Context, url string, conns int32, settings string) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("read the PostgreSQL URL: %w", err)
	}
	config.MaxConns = conns
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, settings)
		return err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func (s *Store) checkDurable(ctx context.Context) error {
	var setting string
	if err := s.writes.QueryRow(ctx, `SHOW synchronous_commit`).Scan(&setting); err != nil {
		return err
	}
	if setting == "off" {
		return errors.New("synchronous_commit is off, so a crash would lose acknowledged bookings; turn it on for this database")
	}
	return nil
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return err
	}
	db := stdlib.OpenDB(*s.reads.Config().ConnConfig)
	defer func() { _ = db.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithSessionLocker(locker))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if s.schema = current; err == nil && current > known {
		return fmt.Errorf("the schema is at version %d, and this onecab knows only up to %d; run a newer one", current, known)
	}
	return err
}

// claimDatabase makes the log head, and refuses another region's database.
func (s *Store) claimDatabase(ctx context.Context) error {
	if _, err := s.reads.Exec(ctx, `INSERT INTO cursors (region, own) VALUES ($1, true) ON CONFLICT DO NOTHING`, s.region.Name); err != nil {
		return err
	}
	var owner string
	if err := s.reads.QueryRow(ctx, `SELECT region FROM cursors WHERE own`).Scan(&owner); err != nil {
		return err
	}
	if owner != s.region.Name {
		return fmt.Errorf("the database belongs to region %s, not %s; each region needs its own", owner, s.region.Name)
	}
	return nil
}

// Region returns the name of the region.
func (s *Store) Region() string { return s.region.Name }

// Now returns the region's time. Whatever is stored, or compared with what is
// stored, uses it and never the node's own clock.
func (s *Store) Now() time.Time { return s.region.Now() }

// Observe has fn called after each commit on this node, before its callers hear
// of it. fn must not block. Call Observe before Run.
func (s *Store) Observe(fn func(*ledger.Changes)) { s.observers = append(s.observers, fn) }

// Run commits and reads for the node until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { s.commands.Run(ctx) })
	wg.Go(func() { s.lookups.Run(ctx) })
	changed := s.hub.Watch(wake.Tenures)
	defer changed.Close()
	for changed.Wait(ctx, pollEvery) == nil {
		_ = s.RefreshTenures(ctx) // the old ones serve meanwhile: the fence does not depend on them
	}
}

// Close disconnects.
func (s *Store) Close() {
	s.reads.Close()
	s.writes.Close()
}

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, _ := s.reads.Query(ctx, sql, args...) // rows carries the error
	return pgx.CollectRows(rows, scan)
}
