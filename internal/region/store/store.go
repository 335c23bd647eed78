// Package store keeps a region's truth in PostgreSQL. Every change to a booking
// or a tenure goes through one path: the group commit in commit.go.
package store

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/clock"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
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
	// Clock is the region's. The watchdog keeps it set.
	Clock *clock.Clock

	Ledger    *Ledger
	Bookings  *Bookings
	Queues    *Queues
	Logs      *Logs
	History   *History
	Conflicts *Conflicts
	Alarms    *Alarms
	Lease     *Lease
	Links     *Links
	CityKinds *CityKinds
	Formats   *Formats
	Watchdog  *Watchdog

	region *ledger.Region
	db     *postgres.Database
	schema int64

	// No kind of work can take another's connections.
	reads   *postgres.Pool
	writes  *postgres.Pool // the group commit's
	control *postgres.Pool // pings, the lease and link cuts
	probes  *postgres.Pool // the watchdog's
}

// Open connects to a region's database and migrates it. A region that has no clock
// is given the database's. Call Run and Watchdog.Watch next.
func Open(ctx context.Context, url string, region *ledger.Region, hub *wake.Hub) (_ *Store, err error) {
	s := &Store{Clock: clock.New(clock.Uptime), region: region}
	if region.Now == nil {
		region.Now = s.Clock.Now
	}
	if s.db, err = postgres.Open(ctx, url); err != nil {
		return nil, fmt.Errorf("open PostgreSQL: %w", err)
	}
	if err := s.start(ctx, hub); err != nil {
		s.Close()
		return nil, fmt.Errorf("open PostgreSQL: %w", err)
	}
	return s, nil
}

func (s *Store) start(ctx context.Context, hub *wake.Hub) error {
	if err := s.makePools(ctx); err != nil {
		return err
	}
	s.makeParts(hub)
	for _, step := range []func(context.Context) error{s.migrate, s.claimDatabase, s.Watchdog.firstLook, s.Ledger.RefreshTenures} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) makePools(ctx context.Context) (err error) {
	pool := func(size int32, settings postgres.Settings) (p *postgres.Pool) {
		if err == nil {
			p, err = s.db.NewPool(ctx, size, settings)
		}
		return p
	}
	writer := maps.Clone(settings)
	writer["statement_timeout"] = fmt.Sprint(disownTimeout.Milliseconds())
	s.reads, s.writes, s.control, s.probes = pool(readConns, settings), pool(1, writer), pool(2, settings), pool(1, settings)
	return err
}

func (s *Store) makeParts(hub *wake.Hub) {
	s.Watchdog = newWatchdog(s.db, s.probes, s.control, s.Clock)
	s.reads.Guard, s.control.Guard = s.Watchdog.guardReads, s.Watchdog.guardControl
	s.Bookings = newBookings(s.reads)
	s.Queues = &Queues{s.reads, s.Bookings}
	s.Conflicts = &Conflicts{s.reads}
	s.Logs = &Logs{s.reads, s.control, s.Conflicts}
	s.History = &History{s.reads, s.region.Name}
	s.Alarms = &Alarms{s.reads}
	s.Formats = &Formats{s.control}
	s.Lease = &Lease{s.control, s.Now}
	s.Links = &Links{s.control, hub, s.Now}
	s.CityKinds = &CityKinds{s.reads}
	s.Ledger = &Ledger{
		TenureCache: storage.NewTenureCache(hub, s.Logs.State),
		region:      s.region, hub: hub, writes: s.writes, reads: s.reads, watchdog: s.Watchdog,
		logRarely: rate.Sometimes{Interval: time.Second},
	}
	s.Ledger.commands = batch.New(queueLimits, s.Ledger.commitBatch)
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

// Run commits and reads for the node until ctx ends.
func (s *Store) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { s.Ledger.commands.Run(ctx) })
	wg.Go(func() { s.Bookings.lookups.Run(ctx) })
	s.Ledger.KeepFresh(ctx)
}

// Database returns what the background loops use.
func (s *Store) Database() storage.Database {
	return storage.Database{Ledger: s.Ledger, Logs: s.Logs, Queues: s.Queues, Alarms: s.Alarms, Lease: s.Lease}
}

// Close disconnects.
func (s *Store) Close() { s.db.Close() }

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, from *postgres.Pool, scan pgx.RowToFunc[T], sql string, args ...any) (all []T, err error) {
	err = from.Query(ctx, func(rows pgx.Rows) (err error) {
		all, err = pgx.CollectRows(rows, scan)
		return err
	}, sql, args...)
	return all, err
}

func scanMessage[M any, P interface {
	*M
	proto.Message
}](row pgx.CollectableRow) (*M, error) {
	var data []byte
	if err := row.Scan(&data); err != nil {
		return nil, err
	}
	m := new(M)
	return m, proto.Unmarshal(data, P(m))
}
