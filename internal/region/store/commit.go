package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
)

// ErrOutcomeUnknown means that a commit failed in a way that may have taken effect.
var ErrOutcomeUnknown = errors.New("the database did not confirm the write")

const (
	commitAttempts = 3
	// commitTimeout is for the first attempt, and outlasts the wait for the lock. Each
	// further one gets twice as long, in case the batch is just slow.
	commitTimeout = 3500 * time.Millisecond
	// disownTimeout is for the commit that gives a city up, which rewrites each of its
	// open bookings. Were it never to finish, the region could never be fenced.
	disownTimeout = 10 * time.Minute
)

// The database ends a node that freezes between its two round trips. One that
// freezes within a round trip is ended by the next node that needs the lock.
const (
	evictFrozen = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE backend_xid = (SELECT xmax FROM cursors WHERE own)
		AND wait_event_type = 'Client' AND query_start < now() - interval '2s'`
	lockNotAvailable = "55P03"
)

// Ledger implements storage.Ledger. It commits the commands that queue together as one batch.
type Ledger struct {
	*storage.TenureCache

	region        *ledger.Region
	hub           *wake.Hub
	writes, reads *postgres.Pool
	watchdog      *Watchdog

	commands  *batch.Queue[ledger.Command]
	observers []func(*ledger.Changes)
	ownership ownership // touched only by the commit in hand
	logRarely rate.Sometimes
}

// Region implements storage.Ledger.
func (l *Ledger) Region() string { return l.region.Name }

// Now implements storage.Ledger.
func (l *Ledger) Now() time.Time { return l.region.Now() }

// Observe has fn called after each commit on this node, before its callers hear
// of it. fn must not block. Call Observe before Store.Run.
func (l *Ledger) Observe(fn func(*ledger.Changes)) { l.observers = append(l.observers, fn) }

// CommitProblem is Watchdog.CommitProblem.
func (l *Ledger) CommitProblem() string { return l.watchdog.CommitProblem() }

// Submit commits a caller's command, or fails at once with batch.ErrFull. It returns
// only after the commit. If it fails, the command's results must not be read.
func (l *Ledger) Submit(ctx context.Context, c ledger.Command) error {
	_, end := telemetry.Span(ctx, "commit")
	priority := batch.Normal
	if _, books := c.(*ledger.Book); books { // rides under way come first
		priority = batch.Deferrable
	}
	err := l.commands.Do(ctx, priority, c)
	end(err)
	return err
}

// Commit is Submit for the region's own work, which goes first and is never refused.
func (l *Ledger) Commit(ctx context.Context, c ledger.Command) error {
	return l.commands.Do(ctx, batch.Internal, c)
}

// CommitAll is Commit for several commands, which run in order. Each has its own error.
func (l *Ledger) CommitAll(ctx context.Context, commands []ledger.Command) []error {
	return l.commands.DoAll(ctx, commands)
}

// commitBatch commits what it can. Running a command twice is safe, so a failed
// commit is simply tried again.
func (l *Ledger) commitBatch(ctx context.Context, commands []ledger.Command, errs []error) {
	failures := batch.Bisect(len(commands), ledger.ErrBadData, func(from, to int) error {
		return l.commitWithRetries(ctx, commands[from:to], errs[from:to])
	})
	for i, err := range failures {
		errs[i] = cmp.Or(err, errs[i])
	}
}

func (l *Ledger) commitWithRetries(ctx context.Context, commands []ledger.Command, errs []error) (err error) {
	if err := l.watchdog.guardWrites(); err != nil {
		return err
	}
	for attempt := 0; attempt == 0 || attempt < commitAttempts && l.watchdog.guardWrites() == nil; attempt++ {
		if err = blameData(l.commit(ctx, commitTimeout<<attempt, commands, errs)); err == nil {
			return nil
		}
		if len(commands) > 1 && errors.Is(err, ledger.ErrBadData) {
			return err
		}
		if postgres.SQLState(err) == lockNotAvailable {
			l.evictFrozenNode(ctx)
		}
	}
	if !errors.Is(err, ledger.ErrBadData) {
		l.watchdog.failedCommit.Store(&failedCommit{err, time.Now()})
	}
	l.logRarely.Do(func() { slog.Error("commit failed", "commands", len(commands), "error", err) })
	return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
}

// blameData marks the errors for which some command, not the database, is at fault.
func blameData(err error) error {
	switch (postgres.SQLState(err) + "00")[:2] {
	case "22", "23", "54": // bad data, a broken constraint, a limit exceeded
		return fmt.Errorf("%w: %w", ledger.ErrBadData, err)
	}
	return err
}

func (l *Ledger) evictFrozenNode(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	tag, err := l.writes.Exec(ctx, evictFrozen)
	slog.Warn("the log head stayed locked", "evicted", tag.RowsAffected(), "error", err)
}

// commit takes two round trips for a whole batch: lock and read, then write and commit.
func (l *Ledger) commit(ctx context.Context, patience time.Duration, commands []ledger.Command, errs []error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(patience, cancel)
	defer timeout.Stop()
	conn, err := l.writes.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil { // which rolls back, and leaves a session that may be a former primary's
			conn.Discard(ctx)
		}
		conn.Release()
	}()

	tx := transaction{ctx, conn, &l.ownership}
	changes, results, err := l.region.Execute(tx, commands)
	if err != nil {
		return err
	}
	if len(changes.Lost) > 0 {
		timeout.Reset(disownTimeout)
	}
	if err := tx.commit(l.region.Name, changes); err != nil {
		return err
	}
	if changesLedger(changes) {
		l.watchdog.failedCommit.Store(nil)
	}
	copy(errs, results)
	l.announce(ctx, changes)
	return nil
}

// announce wakes whoever waits for what a commit changed.
func (l *Ledger) announce(ctx context.Context, changes *ledger.Changes) {
	if len(changes.Tenures) > 0 {
		_ = l.RefreshTenures(ctx) // KeepFresh tries again
	}
	for _, observe := range l.observers {
		observe(changes)
	}
	l.hub.Notify(storage.Wakeups(l.region.Name, changes)...)
}
