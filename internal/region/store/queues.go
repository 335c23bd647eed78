package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
)

// Queues implements storage.Queues. Each read walks an index of unfinished bookings
// alone, so none slows down as finished ones pile up.
type Queues struct {
	reads    *postgres.Pool
	bookings *Bookings
}

// Waiting reads a city's bookings that need an offer, oldest first, from the one
// after a given booking, or from the start if that is nil.
func (q *Queues) Waiting(ctx context.Context, city, vehicleType string, after *booking.Booking, limit int) ([]ledger.Entry, error) {
	if after == nil {
		after = &booking.Booking{}
	}
	return collectWork(ctx, q.reads, `SELECT `+workColumns+` FROM bookings
		WHERE city = $1 AND waiting_for = $2 AND (created_at, digest) > ($3, $4)
		ORDER BY created_at, digest LIMIT $5`, city, vehicleType, after.Created, after.ID.Digest, limit)
}

// Due reads, for each city, up to limit bookings whose deadlines need a look.
func (q *Queues) Due(ctx context.Context, cities []string, by time.Time, limit int) ([]ledger.Entry, error) {
	return collectWork(ctx, q.reads, `SELECT due.* FROM unnest($1::text[]) AS c (id), LATERAL (
		SELECT `+workColumns+` FROM bookings WHERE city = c.id AND due_at <= $2 ORDER BY due_at LIMIT $3) AS due`,
		cities, by, limit)
}

// Unsettled reads, for each city, up to limit bookings that await the reconciler.
func (q *Queues) Unsettled(ctx context.Context, cities []string, limit int) ([]booking.ID, error) {
	return collect(ctx, q.reads, pgx.RowToStructByPos[booking.ID], `SELECT u.* FROM unnest($1::text[]) AS c (id), LATERAL (
		SELECT city, digest FROM bookings WHERE city = c.id AND unsettled ORDER BY created_at LIMIT $2) AS u`, cities, limit)
}

// Census counts open bookings.
func (q *Queues) Census(ctx context.Context, cities ...string) (c storage.Census, err error) {
	err = q.reads.QueryRow(ctx, `SELECT count(*) FILTER (WHERE `+isMatching+`), count(*) FILTER (WHERE `+isCab+`),
		(SELECT count(*) FROM bookings WHERE city = ANY ($1) AND unsettled)
		FROM bookings WHERE city = ANY ($1) AND `+isActive, cities).Scan(&c.Matching, &c.Cabs, &c.Unsettled)
	return c, err
}

// PaymentsDue reads the bookings that want describes, the longest due first.
func (q *Queues) PaymentsDue(ctx context.Context, want storage.DuePayments) ([]ledger.Entry, error) {
	return collectWork(ctx, q.reads, `SELECT picked.* FROM (VALUES (true, $7::int), (false, $8::int)) AS lane (waiting, room), LATERAL (
		SELECT `+workColumns+` FROM unnest($1::text[], $2::timestamptz[], $3::timestamptz[]) AS c (id, since, before),
			(VALUES (true, '-infinity', $6::timestamptz), (false, $6::timestamptz, $5::timestamptz)) AS band (overdue, after, until), LATERAL (
			SELECT * FROM bookings WHERE city = c.id AND (`+isMatching+`) = lane.waiting AND pay_at > band.after AND pay_at <= band.until
			AND created_at >= c.since AND created_at < c.before AND digest NOT IN (SELECT unnest($4::uuid[])) ORDER BY pay_at LIMIT lane.room) AS due
		ORDER BY band.overdue AND lane.waiting, pay_at LIMIT lane.room) AS picked`,
		arrayOf(want.Spans, func(c storage.CitySpan) string { return c.City }),
		arrayOf(want.Spans, func(c storage.CitySpan) time.Time { return c.From }),
		arrayOf(want.Spans, func(c storage.CitySpan) time.Time { return cmp.Or(c.Before, EndOfTime) }),
		arrayOf(want.Skip, func(id booking.ID) booking.Digest { return id.Digest }), want.By, want.Overdue, want.Waiting, want.Others)
}

// Backlog counts the payments that need a step, and says since when the most
// overdue one has been due. That is zero if there are none.
func (q *Queues) Backlog(ctx context.Context) (payments int32, since time.Time, err error) {
	err = q.reads.QueryRow(ctx, `SELECT count(*), min(pay_at) FROM bookings WHERE pay_at IS NOT NULL`).Scan(&payments, (*zeronull.Timestamptz)(&since))
	return payments, since, err
}

// Drivers is Bookings.Drivers.
func (q *Queues) Drivers(ctx context.Context, drivers ...string) ([]storage.DriverState, error) {
	return q.bookings.Drivers(ctx, drivers...)
}
