package store

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/clock"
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

// Watchdog knows whether the node can commit. It also sets the region's clock, and
// exchanges reports with the region's other nodes.
type Watchdog struct {
	db              *postgres.Database
	probes, control *postgres.Pool
	clock           *clock.Clock

	condition    atomic.Pointer[condition]
	failedCommit atomic.Pointer[failedCommit]
	nodes        atomic.Pointer[[]*onecabv1.Node]
}

func newWatchdog(db *postgres.Database, probes, control *postgres.Pool, clock *clock.Clock) *Watchdog {
	w := &Watchdog{db: db, probes: probes, control: control, clock: clock}
	w.condition.Store(&condition{})
	w.nodes.Store(new([]*onecabv1.Node))
	return w
}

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

// firstLook sets the clock, and refuses a database that is not durable.
func (w *Watchdog) firstLook(ctx context.Context) error {
	return w.probes.Use(ctx, func(ctx context.Context, conn postgres.Conn) error {
		for range 2 { // the first reading is slow, as its statement is new
			if seen, err := w.look(ctx, conn, ""); err != nil {
				return err
			} else if !seen.durable {
				return errNotDurable
			}
		}
		return nil
	})
}

// Watch probes the database until ctx ends: it sets the region's clock, and stores the
// node's report to prove that a commit works. It then takes the report away.
func (w *Watchdog) Watch(ctx context.Context, report func() *onecabv1.Node) {
	for ctx.Err() == nil {
		last := w.condition.Load()
		next := w.probe(ctx, *last, report())
		if last.err == nil && next.err != nil && ctx.Err() == nil {
			// The fault may lie with the connections alone. After some failovers all of them
			// stay open, and lead nowhere.
			w.db.Reconnect()
			next = w.probe(ctx, next, report())
		}
		if ctx.Err() != nil {
			break
		}
		w.note(*last, next)
		_ = wake.Sleep(ctx, probeEvery)
	}
	w.removeNode(context.WithoutCancel(ctx), report().GetId())
}

func (w *Watchdog) probe(ctx context.Context, last condition, report *onecabv1.Node) condition {
	var seen observation
	err := w.probing(ctx, errSilent, func(ctx context.Context, conn postgres.Conn) (err error) {
		seen, err = w.look(ctx, conn, report.GetId())
		return err
	})
	if err != nil {
		return condition{err, last.head, last.standby}
	}
	err = w.probing(ctx, errStalled, func(ctx context.Context, conn postgres.Conn) error {
		return w.post(ctx, conn, seen, report)
	})
	if err == nil && !seen.durable {
		err = errNotDurable
	}
	if next := (condition{err, last.head, seen.standby}); last.err != nil && next.doubtsCommits() {
		return next
	}
	return condition{err, seen.head, seen.standby}
}

// probing runs one step of a probe, and fails with late if that times out.
func (w *Watchdog) probing(ctx context.Context, late error, fn func(context.Context, postgres.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := w.probes.Use(ctx, func(ctx context.Context, conn postgres.Conn) error {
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

func (w *Watchdog) note(last, next condition) {
	switch {
	case errors.Is(next.err, errSilent):
		w.db.Reconnect()
	case next.err == nil && last.err != nil:
		w.db.Renew()
		w.failedCommit.Store(nil)
		slog.Info("the node can commit again")
	}
	if next.err != nil && explain(next.err) != explain(last.err) {
		slog.Error("the node cannot commit", "error", next.err)
	}
	w.condition.Store(&next)
}

// CommitProblem says, for an operator, why this node cannot commit. It is empty if it can.
func (w *Watchdog) CommitProblem() string {
	err := w.condition.Load().err
	if failed := w.failedCommit.Load(); err == nil && failed != nil && time.Since(failed.at) < failureLife {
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

func (w *Watchdog) guardControl(context.Context) error {
	if err := w.condition.Load().err; errors.Is(err, errSilent) {
		return err
	}
	return nil
}

func (w *Watchdog) guardWrites() error {
	if err := w.condition.Load().err; errors.Is(err, errSilent) || errors.Is(err, errStalled) || errors.Is(err, errNotDurable) {
		return err
	}
	return nil
}

// guardReads refuses reads that could see a commit which the standby lacks. Such a commit
// becomes visible if the server restarts or somebody cancels its wait, and would be lost in
// a failover, so nothing may act on it before a later commit is confirmed.
func (w *Watchdog) guardReads(ctx context.Context) error {
	c := w.condition.Load()
	if !c.doubtsCommits() {
		return w.guardControl(ctx)
	}
	var head int64
	if err := w.control.QueryRow(ctx, `SELECT position FROM cursors WHERE own`).Scan(&head); err != nil || head == c.head {
		return err
	}
	return postgres.ErrUnconfirmed
}

// doubtsCommits reports whether commits may be reaching the primary and not its standby.
func (c condition) doubtsCommits() bool {
	return c.standby && c.err != nil && postgres.SQLState(c.err) != readOnly
}
