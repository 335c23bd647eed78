package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

// workColumns are what a query for collectWork selects.
const workColumns = entryColumns + `, city, digest`

// collectWork reads entries for the background work. A damaged one would stay at the
// head of its queue for good, so it is taken out of all queues, with an alarm.
func (s *Store) collectWork(ctx context.Context, sql string, args ...any) ([]ledger.Entry, error) {
	damaged := map[booking.ID]error{}
	entries, err := collect(ctx, s, func(row pgx.CollectableRow) (ledger.Entry, error) {
		var id booking.ID
		e, err := scanEntryAnd(row, &id.City, &id.Digest)
		if errors.Is(err, ledger.ErrBadData) {
			damaged[id], err = err, nil
		}
		return e, err
	}, sql, args...)
	if err != nil || len(damaged) == 0 {
		return entries, err
	}
	var b pgx.Batch
	for id, cause := range damaged {
		b.Queue(`UPDATE bookings SET due_at = NULL, pay_at = NULL, waiting_for = NULL WHERE digest = $1 AND city = $2`, id.Digest, id.City)
		b.Queue(raiseAlarm, storage.AlarmDamaged, id.String(), fmt.Sprintf("it gets no offers, deadlines or payments; its digest is %x: %v", id.Digest, cause))
	}
	if err := s.reads.Send(ctx, &b); err != nil {
		return nil, err
	}
	return s.collectWork(ctx, sql, args...)
}

// lookUpApart is lookUp, in which a damaged row fails only those who asked for it.
func (s *Store) lookUpApart(ctx context.Context, lookups []*lookup, errs []error) {
	copy(errs, batch.Bisect(len(lookups), ledger.ErrBadData, func(from, to int) error { return s.lookUp(ctx, lookups[from:to]) }))
}
