package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/base/telemetry"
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

// Submit commits a caller's command, or fails at once with batch.ErrFull. It returns
// only after the commit. If it fails, the command's results must not be read.
func (s *Store) Submit(ctx context.Context, c ledger.Command) error {
	_, end := telemetry.Span(ctx, "commit")
	priority := batch.Normal
	if _, books := c.(*ledger.Book); books { // rides under way come first
		priority = batch.Deferrable
	}
	err := s.commands.Do(ctx, priority, c)
	end(err)
	return err
}

// Commit is Submit for the region's own work, which goes first and is never refused.
func (s *Store) Commit(ctx context.Context, c ledger.Command) error {
	return s.commands.Do(ctx, batch.Internal, c)
}

// CommitAll is Commit for several commands, which run in order. Each has its own error.
func (s *Store) CommitAll(ctx context.Context, commands []ledger.Command) []error {
	return s.commands.DoAll(ctx, commands)
}

// commitBatch commits what it can. Running a command twice is safe, so a failed
// commit is simply tried again.
func (s *Store) commitBatch(ctx context.Context, commands []ledger.Command, errs []error) {
	failures := batch.Bisect(len(commands), ledger.ErrBadData, func(from, to int) error {
		return s.commitWithRetries(ctx, commands[from:to], errs[from:to])
	})
	for i, err := range failures {
		errs[i] = cmp.Or(err, errs[i])
	}
}

func (s *Store) commitWithRetries(ctx context.Context, commands []ledger.Command, errs []error) (err error) {
	if err := s.guardWrites(); err != nil {
		return err
	}
	for attempt := 0; attempt == 0 || attempt < commitAttempts && s.guardWrites() == nil; attempt++ {
		if err = blameData(s.commit(ctx, commitTimeout<<attempt, commands, errs)); err == nil {
			return nil
		}
		if len(commands) > 1 && errors.Is(err, ledger.ErrBadData) {
			return err
		}
		if postgres.SQLState(err) == lockNotAvailable {
			s.evictFrozenNode(ctx)
		}
	}
	if !errors.Is(err, ledger.ErrBadData) {
		s.failedCommit.Store(&failedCommit{err, time.Now()})
	}
	s.logRarely.Do(func() { slog.Error("commit failed", "commands", len(commands), "error", err) })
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

func (s *Store) evictFrozenNode(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	tag, err := s.writes.Exec(ctx, evictFrozen)
	slog.Warn("the log head stayed locked", "evicted", tag.RowsAffected(), "error", err)
}

// commit takes two round trips for a whole batch: lock and read, then write and commit.
func (s *Store) commit(ctx context.Context, patience time.Duration, commands []ledger.Command, errs []error) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(patience, cancel)
	defer timeout.Stop()
	conn, err := s.writes.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil { // which rolls back, and leaves a session that may be a former primary's
			conn.Discard(ctx)
		}
		conn.Release()
	}()

	tx := transaction{ctx, conn, &s.ownership}
	changes, results, err := s.region.Execute(tx, commands)
	if err != nil {
		return err
	}
	if len(changes.Lost) > 0 {
		timeout.Reset(disownTimeout)
	}
	if err := tx.commit(s.region.Name, changes); err != nil {
		return err
	}
	if changesLedger(changes) {
		s.failedCommit.Store(nil)
	}
	copy(errs, results)
	s.announce(ctx, changes)
	return nil
}

// announce wakes whoever waits for what a commit changed.
func (s *Store) announce(ctx context.Context, changes *ledger.Changes) {
	if len(changes.Tenures) > 0 {
		_ = s.RefreshTenures(ctx) // KeepFresh tries again
	}
	for _, observe := range s.observers {
		observe(changes)
	}
	s.hub.Notify(storage.Wakeups(s.region.Name, changes)...)
}
