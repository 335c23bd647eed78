package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Logs implements storage.Logs.
type Logs struct {
	reads, control *postgres.Pool
	conflicts      *Conflicts
}

// rowsAtOnce is the page of a long read, which must not hold a connection throughout.
const rowsAtOnce = 500

const recordColumns = `region, incarnation, position, tag, previous_tag, written_at, payload`

func scanRecord(row pgx.CollectableRow) (r ledger.Record, err error) {
	err = row.Scan(&r.Region, &r.At.Incarnation, &r.At.Position, &r.At.Tag, &r.PreviousTag, &r.Written, &r.Payload)
	return r, err
}

// Records reads on in a region's log, about ledger.RecordBytes at a time. It
// returns none at the head, and fails with ledger.ErrBehind or ErrDiverged if
// the log does not continue from the cursor.
func (l *Logs) Records(ctx context.Context, region string, after ledger.Cursor) (records []ledger.Record, err error) {
	var (
		b     pgx.Batch
		state ledger.State
	)
	queueCursors(&b, &state)
	// octet_length does not read the payload, so only the rows returned are fetched.
	b.Queue(`SELECT `+recordColumns+` FROM (
			SELECT *, sum(octet_length(payload)) OVER (ORDER BY position) - octet_length(payload) AS bytes_before
			FROM log WHERE region = $1 AND incarnation = $2 AND position > $3 AND position <= $3 + $5) AS ahead
		WHERE bytes_before < $4 ORDER BY position`, region, after.Incarnation, after.Position, ledger.RecordBytes, storage.RecordsAtOnce,
	).Query(func(rows pgx.Rows) (err error) {
		records, err = pgx.CollectRows(rows, scanRecord)
		return err
	})
	if err := l.reads.Send(ctx, &b); err != nil {
		return nil, err
	}
	return ledger.Continuing(after, state.Cursors[region], records)
}

// LastWritten returns when the latest record held of a region's log was written,
// or the zero time.
func (l *Logs) LastWritten(ctx context.Context, region string) (written time.Time, err error) {
	err = l.reads.QueryRow(ctx, `SELECT (SELECT written_at FROM log WHERE region = $1
		ORDER BY incarnation DESC, position DESC LIMIT 1)`, region).Scan((*zeronull.Timestamptz)(&written))
	return written, err
}

// TrimLog deletes the records that were stored before a time.
func (l *Logs) TrimLog(ctx context.Context, before time.Time) error {
	for {
		tag, err := l.reads.Exec(ctx, `DELETE FROM log WHERE ctid = ANY (ARRAY (
			SELECT ctid FROM log WHERE stored_at < $1 ORDER BY stored_at LIMIT 1000))`, before)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
	}
}

// Everything sends all the region's versions and verdicts as encoded payloads. It
// holds no snapshot: a row that changes meanwhile is only sent newer.
func (l *Logs) Everything(ctx context.Context, send func(page []byte) error) error {
	var (
		page  peerv1.Payload
		bytes int
	)
	flushAt := func(limit int) error {
		if bytes < limit {
			return nil
		}
		data, err := proto.Marshal(&page)
		if err != nil {
			return err
		}
		page.Reset()
		bytes = 0
		return send(data)
	}

	type row struct {
		City            string
		Digest          booking.Digest
		Version, Rivals []byte
	}
	for last := (row{}); ; {
		rows, err := collect(ctx, l.reads, pgx.RowToStructByPos[row], `SELECT city, digest, version, rivals FROM bookings
			WHERE (digest, city) > ($1, $2) ORDER BY digest, city LIMIT $3`, last.Digest, last.City, rowsAtOnce)
		if err != nil {
			return err
		}
		for _, last = range rows {
			page.Versions = append(page.Versions, last.Version)
			bytes += len(last.Version) + len(last.Rivals)
			if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(last.Rivals, &page); err != nil {
				return err
			}
			if err := flushAt(ledger.RecordBytes); err != nil {
				return err
			}
		}
		if len(rows) < rowsAtOnce {
			break
		}
	}
	err := l.conflicts.Each(ctx, ConflictFilter{}, func(c *onecabv1.Conflict) error {
		page.Conflicts = append(page.Conflicts, c)
		bytes += proto.Size(c)
		return flushAt(ledger.RecordBytes)
	})
	if err != nil {
		return err
	}
	return flushAt(1)
}
