package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/ledger"
)

// PaymentsDue reads the bookings whose payments need a step, but for some. Those
// whose riders are waiting come first.
func (s *Store) PaymentsDue(ctx context.Context, cities []string, by time.Time, skip []booking.ID, limit int) ([]ledger.Entry, error) {
	return s.collectWork(ctx, `SELECT `+workColumns+` FROM unnest($1::text[]) AS c (id), (VALUES (true), (false)) AS r (waiting), LATERAL (
			SELECT * FROM bookings WHERE city = c.id AND (state = 1) = r.waiting AND pay_at <= $2
			AND digest NOT IN (SELECT unnest($3::uuid[])) ORDER BY pay_at LIMIT $4) AS due
		ORDER BY r.waiting DESC, pay_at LIMIT $4`,
		cities, by, column(skip, func(id booking.ID) booking.Digest { return id.Digest }), limit)
}

// Backlog counts the payments that need a step, and says since when the most
// overdue one has been due. That is zero if there are none.
func (s *Store) Backlog(ctx context.Context) (payments int32, since time.Time, err error) {
	err = s.reads.QueryRow(ctx, `SELECT count(*), min(pay_at) FROM bookings WHERE pay_at IS NOT NULL`).Scan(&payments, (*zeronull.Timestamptz)(&since))
	return payments, since, err
}
