package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
)

// guessLife keeps a node that was paused, or its delayed packet, from storing a
// booking whose time is long past. The idle timeout does that for a locked batch.
const guessLife = 2 * time.Second

var errWrongGuess = errors.New("the database is not as the batch guessed")

// guess is a source that reads nothing, and so saves a batch of new bookings one of
// its two round trips. It answers that no other node has written since this one, and
// that there are no such entries. The statement that takes the lock checks both,
// and stores nothing if either is wrong.
type guess struct {
	known  known
	absent ledger.Keys
	// databaseAhead turns the region's time into the database's.
	databaseAhead time.Duration
}

func (k known) suggestsGuessing(commands []ledger.Command) bool {
	return k.held && k.ridersWereNew && onlyBooks(commands)
}

func onlyBooks(commands []ledger.Command) bool {
	return !slices.ContainsFunc(commands, func(c ledger.Command) bool { return !isBook(c) })
}

func isBook(c ledger.Command) bool {
	_, is := c.(*ledger.Book)
	return is
}

func (g *guess) Open(keys ledger.Keys) (ledger.State, []ledger.Entry, error) {
	g.absent = keys
	return g.known.state, nil, nil
}

func (*guess) Load(ledger.Keys) ([]ledger.Entry, error) { return nil, errWrongGuess }

func (g *guess) store(ctx context.Context, conn postgres.Conn, w *writing) (known, error) {
	var b pgx.Batch
	err := w.queue(&b, func(head *statement) {
		// If the stamp is the same once the row is locked, no booking was written after
		// the statement's snapshot either.
		head.add(` AND stamp = ? AND now() < ?`, g.known.stamp, w.Time.Add(g.databaseAhead+guessLife))
		head.add(` AND NOT EXISTS (`)
		selectEntries(head, ``, g.absent)
		head.add(`)`)
	})
	if err != nil {
		return known{}, err
	}
	if b.Len() != 1 { // a refusal or a thaw is nothing to guess at
		return known{}, errWrongGuess
	}
	var stored bool
	b.QueuedQueries[0].Exec(func(moved pgconn.CommandTag) error {
		stored = moved.RowsAffected() > 0
		return nil
	})
	if err = conn.Send(ctx, &b); err == nil && !stored {
		err = errWrongGuess
	}
	return g.known, err
}
