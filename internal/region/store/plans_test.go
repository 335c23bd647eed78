package store

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

var finished = flag.Int("finished", 50_000, "how many finished bookings the plans are checked with")

// copyFinished copies the cancelled booking under other digests and older times. Half
// of the copies are one rider's and one driver's, whose lists must not suffer either.
const copyFinished = `INSERT INTO bookings
	SELECT gen_random_uuid(), created_at - n * interval '1s', position, due_at, pay_at, revision, state, active, engaged, admitted, contested, unsettled,
		(ARRAY['ayr', 'bath'])[n % 3 / 2 + 1], CASE n % 2 WHEN 0 THEN rider ELSE 'r' || n END, CASE n % 2 WHEN 0 THEN 'dan' ELSE 'd' || n END,
		waiting_for, version, rivals, trail
	FROM (SELECT * FROM bookings WHERE NOT active LIMIT 1) AS b, generate_series(1, $1::int) AS n`

func failure[T any](_ T, err error) error { return err }

// everyRead is each way in which a call or the background work reads bookings.
func everyRead(t *testing.T, open booking.ID) map[string]func(*Store) error {
	ctx, soon := t.Context(), time.Now().Add(time.Hour)
	due := storage.DuePayments{Spans: []storage.CitySpan{{City: "ayr"}}, By: soon, Overdue: time.Now(), Waiting: 512, Others: 512}
	reads := map[string]func(*Store) error{
		"waiting":    func(s *Store) error { return failure(s.Queues.Waiting(ctx, "ayr", "cab", nil, 512)) },
		"due":        func(s *Store) error { return failure(s.Queues.Due(ctx, cities, soon, 512)) },
		"unsettled":  func(s *Store) error { return failure(s.Queues.Unsettled(ctx, cities, 512)) },
		"payments":   func(s *Store) error { return failure(s.Queues.PaymentsDue(ctx, due)) },
		"census":     func(s *Store) error { return failure(s.Queues.Census(ctx, cities...)) },
		"duplicates": func(s *Store) error { return failure(s.Bookings.DuplicateTrips(ctx)) },
		"backlog": func(s *Store) error {
			_, _, err := s.Queues.Backlog(ctx)
			return err
		},
		"look-up": func(s *Store) error {
			return s.Bookings.lookUp(ctx, []*lookup{{keys: ledger.Keys{Digests: []booking.Digest{open.Digest}, Drivers: []string{"dan"}}}})
		},
		"commit": func(s *Store) error {
			return errors.Join(try(t, s, book("ayr", "ann", "open"), &ledger.Offer{ID: open, Driver: "dan"}, &ledger.Expire{ID: open})...)
		},
		"giving a city up": func(s *Store) error {
			epoch := s.Ledger.Tenures()["bath"].Epoch + 200
			return errors.Join(try(t, s, book("bath", rand.Text(), "key"),
				&ledger.LearnTenures{Tenures: []ledger.Tenure{{City: "bath", Epoch: epoch - 99, Owner: "west"}, {City: "bath", Epoch: epoch, Owner: "east"}}})...)
		},
	}
	for name, f := range map[string]Filter{
		"all": {}, "a city's": {City: "bath"}, "active": {Scope: Active}, "in review": {Scope: InReview}, "older": {Before: time.Now().Add(-time.Minute)},
		"a rider's": {Rider: "ann"}, "a rider's active": {Rider: "ann", Scope: Active}, "a driver's": {Driver: "dan"}, "a stranger's": {Rider: "nobody"},
		"unended": {Scope: Unended}, "a city's unended": {City: "ayr", Scope: Unended}, "a rider's unended": {Rider: "ann", Scope: Unended}, "a driver's unended": {Driver: "dan", Scope: Unended},
	} {
		reads["list "+name] = func(s *Store) error { return failure(s.Bookings.List(ctx, f, 20)) }
	}
	return reads
}

// pagesRead counts the pages of bookings and their indexes that have been read, once
// every other connection has gone and so has reported.
func pagesRead(t *testing.T, conn *pgx.Conn) (pages int64) {
	t.Helper()
	_, err := conn.Exec(t.Context(), `SELECT pg_stat_force_next_flush()`)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		var others int
		err := conn.QueryRow(t.Context(), `SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()`).Scan(&others)
		return err == nil && others == 0
	}, time.Minute, time.Millisecond)
	require.NoError(t, conn.QueryRow(t.Context(), `SELECT heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit
		FROM pg_statio_user_tables WHERE relname = 'bookings'`).Scan(&pages))
	return pages
}

func TestNoReadGrowsWithTheFinishedBookings(t *testing.T) {
	url := testdb.Postgres(t)
	s, done, open := node(t, url), book("ayr", "ann", "done"), book("ayr", "ann", "open")
	do(t, s, addCities, done, &ledger.ChangeBooking{ID: done.Order.ID, Step: callOff}, open)
	s.Close()
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer conn.Close(context.Background()) //nolint:errcheck // the database is about to be dropped
	exec := func(sql string, args ...any) {
		_, err := conn.Exec(t.Context(), sql, args...)
		require.NoError(t, err)
	}
	reads := everyRead(t, open.Order.ID)
	measure := func(name string) int64 {
		before, s := pagesRead(t, conn), node(t, url)
		require.NoError(t, reads[name](s), name)
		s.Close()
		return pagesRead(t, conn) - before
	}

	exec(`ALTER TABLE bookings SET (autovacuum_enabled = off)`)
	exec(copyFinished, 500)
	few := map[string]int64{}
	for name := range reads {
		few[name] = measure(name)
	}
	exec(copyFinished, *finished)
	for _, statistics := range []string{"stale", "fresh"} {
		for _, name := range slices.Sorted(maps.Keys(reads)) {
			pages := measure(name)
			t.Logf("%-22s %3d pages with 500, %3d with %d and %s statistics", name, few[name], pages, *finished, statistics)
			const deeperTrees = 30
			assert.LessOrEqual(t, pages, 2*few[name]+deeperTrees, "%s, with %s statistics", name, statistics)
		}
		exec(`ANALYZE bookings`)
	}
}
