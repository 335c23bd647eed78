package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
)

// workColumns are what a query for a workPage selects.
const workColumns = entryColumns + `, city, digest`

// workPage is the result of a query, with the rows that cannot be decoded set apart.
type workPage struct {
	entries []ledger.Entry
	damaged map[booking.ID]error
}

func (p *workPage) read(rows pgx.Rows) error {
	p.damaged = map[booking.ID]error{}
	for rows.Next() {
		var id booking.ID
		switch e, err := scanEntryAnd(rows, &id.City, &id.Digest); {
		case errors.Is(err, ledger.ErrBadData):
			p.damaged[id] = err
		case err != nil:
			return err
		default:
			p.entries = append(p.entries, e)
		}
	}
	return rows.Err()
}

// collectWork reads entries for the background work. A damaged one would stay at the
// head of its queue for good, so it is taken out of all queues, with an alarm.
func collectWork(ctx context.Context, reads *postgres.Pool, sql string, args ...any) ([]ledger.Entry, error) {
	var page workPage
	if err := reads.Query(ctx, page.read, sql, args...); err != nil || len(page.damaged) == 0 {
		return page.entries, err
	}
	var b pgx.Batch
	for id, cause := range page.damaged {
		b.Queue(`UPDATE bookings SET due_at = NULL, pay_at = NULL, waiting_for = NULL WHERE digest = $1 AND city = $2`, id.Digest, id.City)
		b.Queue(raiseAlarm, storage.AlarmDamaged, id.String(), fmt.Sprintf("it gets no offers, deadlines or payments; its digest is %x: %v", id.Digest, cause))
	}
	if err := reads.Send(ctx, &b); err != nil {
		return nil, err
	}
	return collectWork(ctx, reads, sql, args...)
}
