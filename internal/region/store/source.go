package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
)

const (
	// memoLife bounds how long a memo hides an operator's repair of a row.
	memoLife = 2 * time.Second
	memoKeys = 16384
)

// known is the region as a commit of this node left it. Every commit that changes
// anything gives the log head a new stamp, so while the stamp is the same there is
// no need to read again.
type known struct {
	state ledger.State
	stamp int64
	held  bool // the stamp was still the same at the commit before, too

	memo      *ledger.Memo // nil unless held
	memoBegan time.Time
	// ridersWereNew says that the last batch of nothing but BookRides found no entries.
	ridersWereNew bool
}

// source is what a batch runs on, and through which it is then stored.
type source interface {
	ledger.Source
	// store commits, and returns what is known but for the batch's own changes.
	store(context.Context, postgres.Conn, *writing) (known, error)
}

// locked reads under the lock, in the transaction that then writes.
type locked struct {
	ctx       context.Context
	conn      postgres.Conn
	known     known
	onlyBooks bool
}

func (s *locked) Open(keys ledger.Keys) (ledger.State, []ledger.Entry, error) {
	var (
		b      pgx.Batch
		before = s.known
		now    = &s.known
	)
	if now.held && (now.memo == nil || time.Since(now.memoBegan) > memoLife || now.memo.Len() > memoKeys) {
		now.memo, now.memoBegan = ledger.NewMemo(), time.Now()
	}
	b.Queue(postgres.Begin)
	b.Queue(`SELECT stamp FROM cursors WHERE own FOR UPDATE`).QueryRow(func(row pgx.Row) error { return row.Scan(&now.stamp) })
	// The fence: the locked row itself, and statements after it, are sure to be the
	// newest. Where other nodes write too, reading at once saves a round trip.
	if !before.held {
		queueState(&b, &now.state)
	}
	entries, err := s.read(&b, keys)
	if now.held = now.stamp == before.stamp; before.held && !now.held && err == nil {
		now.memo, b = nil, pgx.Batch{}
		queueState(&b, &now.state)
		entries, err = s.read(&b, keys)
	}
	if s.onlyBooks {
		now.ridersWereNew = len(entries) == 0
	}
	return now.state, entries, err
}

func (s *locked) Load(keys ledger.Keys) ([]ledger.Entry, error) { return s.read(&pgx.Batch{}, keys) }

// read sends a batch, along with a query for what the memo lacks.
func (s *locked) read(b *pgx.Batch, keys ledger.Keys) (_ []ledger.Entry, err error) {
	var stored []ledger.Entry
	recalled, unknown := s.known.memo.Recall(keys)
	if queueEntries(b, unknown, &stored); b.Len() > 0 {
		err = s.conn.Send(s.ctx, b)
	}
	// Noting a flood of new bookings would cost more than it saves. After an error
	// nothing known is kept.
	if len(stored) > 0 {
		s.known.memo.Learn(unknown, stored)
	}
	return append(recalled, stored...), err
}

func (s *locked) store(ctx context.Context, conn postgres.Conn, w *writing) (known, error) {
	var b pgx.Batch
	if err := w.queue(&b, func(*statement) {}); err != nil {
		return known{}, err
	}
	b.Queue(`COMMIT`)
	return s.known, conn.Send(ctx, &b)
}
