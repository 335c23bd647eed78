package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/onecab/onecab/internal/core/ledger"
)

// State reads the region's tenures, cursors and unhealed splits.
func (l *Logs) State(ctx context.Context) (ledger.State, error) {
	var (
		b     pgx.Batch
		state ledger.State
	)
	queueState(&b, &state)
	err := l.reads.Send(ctx, &b)
	return state, err
}

// StateForPing is State for pings, which must not wait behind other reads.
func (l *Logs) StateForPing(ctx context.Context) (state ledger.State, err error) {
	var b pgx.Batch
	queueState(&b, &state)
	err = l.control.Send(ctx, &b)
	return state, err
}

func queueState(b *pgx.Batch, state *ledger.State) {
	// Cursors come first, so that the tenures are never older than they are.
	queueCursors(b, state)
	queueOwnership(b, state)
}

func queueOwnership(b *pgx.Batch, state *ledger.State) {
	state.Tenures = ledger.Tenures{}
	b.Queue(`SELECT city, epoch, owner, taken_from, since, frozen_until FROM tenures`).Query(func(rows pgx.Rows) error {
		var t ledger.Tenure
		fields := []any{&t.City, (*int32)(&t.Epoch), &t.Owner, &t.TakenFrom, &t.Since, (*zeronull.Timestamptz)(&t.FrozenUntil)}
		_, err := pgx.ForEachRow(rows, fields, func() error { state.Tenures[t.City] = t; return nil })
		return err
	})
	b.Queue(`SELECT ` + splitColumns + ` FROM splits WHERE healed_at IS NULL`).Query(func(rows pgx.Rows) (err error) {
		state.Splits, err = pgx.CollectRows(rows, scanSplit)
		return err
	})
}

func queueCursors(b *pgx.Batch, state *ledger.State) {
	state.Cursors, state.Fetching = ledger.Cursors{}, ledger.Fetches{}
	b.Queue(`SELECT region, incarnation, position, tag, fetching_until FROM cursors`).Query(func(rows pgx.Rows) error {
		var (
			region   string
			c        ledger.Cursor
			fetching zeronull.Timestamptz
		)
		_, err := pgx.ForEachRow(rows, []any{&region, &c.Incarnation, &c.Position, &c.Tag, &fetching}, func() error {
			state.Cursors[region], state.Fetching[region] = c, time.Time(fetching)
			return nil
		})
		return err
	})
}

// Cursor reads how far a region's log is applied here; for this region, its head.
func (l *Logs) Cursor(ctx context.Context, region string) (ledger.Cursor, error) {
	var (
		b     pgx.Batch
		state ledger.State
	)
	queueCursors(&b, &state)
	err := l.reads.Send(ctx, &b)
	return state.Cursors[region], err
}

const splitColumns = `city, epoch, former, taker, began_at, healed_at`

func scanSplit(row pgx.CollectableRow) (s ledger.Split, err error) {
	err = row.Scan(&s.City, (*int32)(&s.Epoch), &s.Former, &s.Taker, &s.Began, (*zeronull.Timestamptz)(&s.Healed))
	return s, err
}
