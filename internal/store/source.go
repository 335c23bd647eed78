package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/ledger"
)

// known is the region's state as a commit of this node left it. Every commit that
// changes the state gives the log head a new stamp, so while the stamp is the same
// there is no need to read the state again.
type known struct {
	state ledger.State
	stamp int64
	held  bool // the stamp was still the same at the commit before, too
	// ridersWereNew says that the last batch of nothing but BookRides found no entries.
	ridersWereNew bool
}

// source is what a batch runs on, and through which it is then stored.
type source interface {
	ledger.Source
	// store commits, and returns what is known but for the batch's own changes.
	store(context.Context, *pgx.Conn, *writing) (known, error)
}

// locked reads under the lock, in the transaction that then writes.
type locked struct {
	ctx       context.Context
	conn      *pgx.Conn
	known     known
	onlyBooks bool
}

func (s *locked) Open(keys ledger.Keys) (state ledger.State, entries []ledger.Entry, err error) {
	var (
		b      pgx.Batch
		before = s.known
	)
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(`SELECT stamp FROM cursors WHERE own FOR UPDATE`).QueryRow(func(row pgx.Row) error { return row.Scan(&s.known.stamp) })
	// The fence: the locked row itself, and statements after it, are sure to be the
	// newest. Where other nodes write too, reading at once saves a round trip.
	if !before.held {
		queueState(&b, &state)
	}
	queueEntries(&b, keys, &entries)
	if err := s.conn.SendBatch(s.ctx, &b).Close(); err != nil {
		return state, nil, err
	}
	if s.onlyBooks {
		s.known.ridersWereNew = len(entries) == 0
	}
	s.known.held = s.known.stamp == before.stamp
	switch {
	case before.held && s.known.held:
		state = before.state
	case before.held:
		b = pgx.Batch{}
		queueState(&b, &state)
		err = s.conn.SendBatch(s.ctx, &b).Close()
	}
	return state, entries, err
}

func (s *locked) Load(keys ledger.Keys) (entries []ledger.Entry, err error) {
	var b pgx.Batch
	queueEntries(&b, keys, &entries)
	err = s.conn.SendBatch(s.ctx, &b).Close()
	return entries, err
}

func (s *locked) store(ctx context.Context, conn *pgx.Conn, w *writing) (known, error) {
	var b pgx.Batch
	if err := w.queue(&b, func(*statement) {}); err != nil {
		return known{}, err
	}
	b.Queue(`COMMIT`)
	return s.known, conn.SendBatch(ctx, &b).Close()
}
