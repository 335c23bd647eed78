// Package store keeps a region's truth in PostgreSQL. Every change to a booking
// or a tenure goes through one path: the group commit in commit.go.
package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/clock"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	readConns = 12
	// ioTimeout bounds a statement that runs for many callers, whose own deadlines
	// must not end it.
	ioTimeout = 5 * time.Second
)

// New bookings are deferrable. More of them waiting would add delay, not throughput.
var queueLimits = batch.Limits{Batch: 1024, Normal: 16384, Deferrable: 2048}

var settings = postgres.Settings{
	// Every query here has one right plan, an index scan, however small the tables
	// were when it was prepared. These affect speed alone.
	"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_hashjoin": "off", "enable_mergejoin": "off",
	"jit": "off", "plan_cache_mode": "force_generic_plan",
	// The server ends what a node has given up on, and a node that freezes between the
	// two round trips of a commit.
	"statement_timeout": "1min", "lock_timeout": "2500ms", "idle_in_transaction_session_timeout": "2s",
}

// Store is one node's handle on its region's database.
type Store struct {
	// Clock is the region's. Watch keeps it set.
	Clock *clock.Clock
	*storage.TenureCache

	region *ledger.Region
	hub    *wake.Hub
	schema int64

	// No kind of work can take another's connections.
	db      *postgres.Database
	reads   *postgres.Pool
	writes  *postgres.Pool // the group commit's
	control *postgres.Pool // pings, the lease and link cuts
	probes  *postgres.Pool // the watchdog's

	commands  *batch.Queue[ledger.Command]
	lookups   *batch.Queue[*lookup]
	observers []func(*ledger.Changes)
	ownership ownership // touched only by the commit in hand
	logRarely rate.Sometimes

	condition    atomic.Pointer[condition]
	failedCommit atomic.Pointer[failedCommit]
	nodes        atomic.Pointer[[]*onecabv1.Node]
}

// Open connects to a region's database and migrates it. A region that has no clock
// is given the database's. Call Run and Watch next.
func Open(ctx context.Context, url string, region *ledger.Region, hub *wake.Hub) (_ *Store, err error) {
	s := &Store{Clock: clock.New(clock.Uptime), region: region, hub: hub, logRarely: rate.Sometimes{Interval: time.Second}}
	if region.Now == nil {
		region.Now = s.Clock.Now
	}
	s.TenureCache = storage.NewTenureCache(hub, s.State)
	s.commands = batch.New(queueLimits, s.commitBatch)
	s.lookups = batch.New(queueLimits, s.lookUpApart)
	s.condition.Store(&condition{})
	s.nodes.Store(new([]*onecabv1.Node))
	if s.db, err = postgres.Open(ctx, url); err != nil {
		return nil, fmt.Errorf("open PostgreSQL: %w", err)
	}
	for _, step := range []func(context.Context) error{s.makePools, s.migrate, s.claimDatabase, s.firstLook, s.RefreshTenures} {
		if err := step(ctx); err != nil {
			s.Close()
			return nil, fmt.Errorf("open PostgreSQL: %w", err)
		}
	}
	return s, nil
}

func (s *Store) makePools(ctx context.Context) (err error) {
	pool := func(size int32) (p *postgres.Pool) {
		if err == nil {
			p, err = s.db.NewPool(ctx, size, settings)
		}
		return p
	}
	s.reads, s.writes, s.control, s.probes = pool(readConns), pool(1), pool(2), pool(1)
	if err == nil {
		s.reads.Guard, s.control.Guard = s.guardReads, s.guardControl
	}
	return err
}

// firstLook sets the clock, and refuses a database that is not durable.
func (s *Store) firstLook(ctx context.Context) error {
	return s.probes.Use(ctx, func(ctx context.Context, conn postgres.Conn) error {
		for range 2 { // the first reading is slow, as its statement is new
			if seen, err := s.look(ctx, conn, ""); err != nil {
				return err
			} else if !seen.durable {
				return errNotDurable
			}
		}
		return nil
	})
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
	s.KeepFresh(ctx)
}

// Database returns what the background loops use.
func (s *Store) Database() storage.Database {
	return storage.Database{Ledger: s, Logs: s, Queues: s, Alarms: s, Lease: s}
}

// Close disconnects.
func (s *Store) Close() { s.db.Close() }

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], sql string, args ...any) (all []T, err error) {
	err = s.reads.Query(ctx, func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, scan)
		return err
	}, sql, args...)
	return all, err
}
