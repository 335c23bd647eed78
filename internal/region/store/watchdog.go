package store

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	probeEvery   = 500 * time.Millisecond
	probeTimeout = 2 * time.Second
	// failureLife is how long a failed commit outweighs probes that succeed, unless another
	// commit does: a full disk can have room for a probe's row, and none for a booking.
	failureLife = 10 * time.Second

	readOnly = "25006"
)

var (
	errSilent     = errors.New("PostgreSQL does not answer")
	errStalled    = errors.New("PostgreSQL answers but confirms no commit; look at its disk, and at its synchronous standby")
	errNotDurable = errors.New("synchronous_commit is off, so a crash would lose acknowledged bookings; turn it on for this database")
)

// condition is how the database was at the last probe.
type condition struct {
	err error
	// head is the region's log position when its commits were last known to be safe.
	head int64
	// standby says that commits wait for a synchronous standby.
	standby bool
}

type failedCommit struct {
	err error
	at  time.Time
}

// Watch probes the database until ctx ends: it sets the region's clock, and stores the
// node's report to prove that a commit works. It then takes the report away.
func (s *Store) Watch(ctx context.Context, report func() *onecabv1.Node) {
	for ctx.Err() == nil {
		last := s.condition.Load()
		next := s.probe(ctx, *last, report())
		if last.err == nil && next.err != nil && ctx.Err() == nil {
			// The fault may lie with the connections alone. After some failovers all of them
			// stay open, and lead nowhere.
			s.db.Reconnect()
			next = s.probe(ctx, next, report())
		}
		if ctx.Err() != nil {
			break
		}
		s.note(*last, next)
		_ = wake.Sleep(ctx, probeEvery)
	}
	s.removeNode(context.WithoutCancel(ctx), report().GetId())
}

func (s *Store) probe(ctx context.Context, last condition, report *onecabv1.Node) condition {
	var seen sighting
	err := s.probing(ctx, errSilent, func(ctx context.Context, conn postgres.Conn) (err error) {
		seen, err = s.look(ctx, conn, report.GetId())
		return err
	})
	if err != nil {
		return condition{err, last.head, last.standby}
	}
	err = s.probing(ctx, errStalled, func(ctx context.Context, conn postgres.Conn) error {
		return s.post(ctx, conn, seen, report)
	})
	if err == nil && !seen.durable {
		err = errNotDurable
	}
	if next := (condition{err, last.head, seen.standby}); last.err != nil && next.doubtsCommits() {
		return next
	}
	return condition{err, seen.head, seen.standby}
}

// probing runs half of a probe, and gives a name to its taking too long.
func (s *Store) probing(ctx context.Context, late error, fn func(context.Context, postgres.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := s.probes.Use(ctx, func(ctx context.Context, conn postgres.Conn) error {
		err := fn(ctx, conn)
		if err != nil { // a session that was opened read-only stays so
			conn.Discard(ctx)
		}
		return err
	})
	if err != nil && (ctx.Err() != nil || pgconn.Timeout(err)) {
		return late
	}
	return err
}

func (s *Store) note(last, next condition) {
	switch {
	case errors.Is(next.err, errSilent):
		s.db.Reconnect()
	case next.err == nil && last.err != nil:
		s.db.Renew()
		s.failedCommit.Store(nil)
		slog.Info("the node can commit again")
	}
	if next.err != nil && explain(next.err) != explain(last.err) {
		slog.Error("the node cannot commit", "error", next.err)
	}
	s.condition.Store(&next)
}

// CommitProblem says, for an operator, why this node cannot commit. It is empty if it can.
func (s *Store) CommitProblem() string {
	err := s.condition.Load().err
	if failed := s.failedCommit.Load(); err == nil && failed != nil && time.Since(failed.at) < failureLife {
		err = failed.err
	}
	return explain(err)
}

// explain leaves out the hosts that a network error names; the log has them.
func explain(err error) string {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return ""
	case refused && refusal.Code == readOnly:
		return "PostgreSQL is read-only"
	case refused:
		return "PostgreSQL refuses: " + refusal.Message
	case errors.Is(err, errSilent), errors.Is(err, errStalled), errors.Is(err, errNotDurable), errors.Is(err, postgres.ErrUnconfirmed):
		return err.Error()
	}
	return "PostgreSQL cannot be reached"
}

// The guards below refuse at once a call that could only wait, or could mislead.

func (s *Store) guardControl(context.Context) error {
	if err := s.condition.Load().err; errors.Is(err, errSilent) {
		return err
	}
	return nil
}

func (s *Store) guardWrites() error {
	if err := s.condition.Load().err; errors.Is(err, errSilent) || errors.Is(err, errStalled) || errors.Is(err, errNotDurable) {
		return err
	}
	return nil
}

// guardReads hides a commit that the standby lacks. One shows if the server restarts, or
// somebody cancels its wait, and nothing may act on it before a later commit is confirmed.
func (s *Store) guardReads(ctx context.Context) error {
	c := s.condition.Load()
	if !c.doubtsCommits() {
		return s.guardControl(ctx)
	}
	var head int64
	if err := s.control.QueryRow(ctx, `SELECT position FROM cursors WHERE own`).Scan(&head); err != nil || head == c.head {
		return err
	}
	return postgres.ErrUnconfirmed
}

func (c condition) doubtsCommits() bool {
	return c.standby && c.err != nil && postgres.SQLState(c.err) != readOnly
}
