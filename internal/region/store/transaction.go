package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
)

// ownership is a region's tenures and unhealed splits. They are many and seldom change,
// so a node keeps them between commits for as long as the log head names their version.
type ownership struct {
	version [16]byte
	tenures ledger.Tenures
	splits  []ledger.Split
}

// transaction is the ledger.Source of one batch, and then stores its changes.
type transaction struct {
	ctx       context.Context
	conn      postgres.Conn
	ownership *ownership // the node's copy, which Open brings up to date
}

// Open is the fence. Each statement after the lock sees all that earlier holders of the
// lock committed, so the batch cannot act on a tenure that has ended.
func (tx transaction) Open(keys ledger.Keys) (state ledger.State, entries []ledger.Entry, err error) {
	var (
		b       pgx.Batch
		version [16]byte
	)
	b.Queue(postgres.Begin)
	b.Queue(`SELECT tenures_version FROM cursors WHERE own FOR UPDATE`).QueryRow(func(row pgx.Row) error { return row.Scan(&version) })
	queueCursors(&b, &state)
	queueEntries(&b, keys, &entries)
	if err := tx.conn.Send(tx.ctx, &b); err != nil {
		return state, nil, err
	}
	if version != tx.ownership.version {
		if err := tx.readOwnership(version); err != nil {
			return state, nil, err
		}
	}
	state.Tenures, state.Splits = tx.ownership.tenures, tx.ownership.splits
	return state, entries, nil
}

func (tx transaction) readOwnership(version [16]byte) error {
	var (
		b     pgx.Batch
		state ledger.State
	)
	queueOwnership(&b, &state)
	if err := tx.conn.Send(tx.ctx, &b); err != nil {
		return err
	}
	*tx.ownership = ownership{version, state.Tenures, state.Splits}
	return nil
}

// Load implements ledger.Source.
func (tx transaction) Load(keys ledger.Keys) (entries []ledger.Entry, err error) {
	var b pgx.Batch
	queueEntries(&b, keys, &entries)
	err = tx.conn.Send(tx.ctx, &b)
	return entries, err
}

// commit stores a region's changes, and releases the lock.
func (tx transaction) commit(region string, changes *ledger.Changes) error {
	var b pgx.Batch
	if err := queueChanges(&b, region, changes); err != nil {
		return err
	}
	b.Queue(`COMMIT`)
	return tx.conn.Send(tx.ctx, &b)
}
