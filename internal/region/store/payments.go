package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

// NoteCityKinds records, by city, whether the bookings made since a time are tests. A
// city's first record covers all its earlier bookings too.
func (s *Store) NoteCityKinds(ctx context.Context, test map[string]bool, since time.Time) error {
	cities := slices.Sorted(maps.Keys(test))
	_, err := s.reads.Exec(ctx, `INSERT INTO city_kinds (city, since, test)
		SELECT c.city, CASE WHEN last.since IS NULL THEN '-infinity' ELSE $3::timestamptz END, c.test
		FROM unnest($1::text[], $2::boolean[]) AS c (city, test)
		LEFT JOIN LATERAL (SELECT since, test FROM city_kinds WHERE city = c.city ORDER BY since DESC LIMIT 1) AS last ON true
		WHERE last.since IS NULL OR last.test <> c.test AND last.since < $3 ON CONFLICT DO NOTHING`,
		cities, arrayOf(cities, func(city string) bool { return test[city] }), since)
	return err
}

// CitySpans returns the bookings that are tests, or those that are not.
func (s *Store) CitySpans(ctx context.Context, test bool) ([]storage.CitySpan, error) {
	return collect(ctx, s, func(row pgx.CollectableRow) (c storage.CitySpan, err error) {
		err = row.Scan(&c.City, (*zeronull.Timestamptz)(&c.From), (*zeronull.Timestamptz)(&c.Before))
		return c, err
	}, `SELECT city, nullif(since, '-infinity'), before FROM (
		SELECT *, lead(since) OVER (PARTITION BY city ORDER BY since) AS before FROM city_kinds) AS spans WHERE test = $1`, test)
}

// OfUnknownKind samples the cities that NoteCityKinds was never told of: of each, up to
// limit bookings that await a payment step, are active, under review, and ended.
func (s *Store) OfUnknownKind(ctx context.Context, limit int) ([]ledger.Entry, error) {
	return s.collectWork(ctx, `SELECT b.* FROM (SELECT city AS id FROM tenures EXCEPT SELECT city FROM city_kinds) AS c, LATERAL (
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND pay_at IS NOT NULL LIMIT $1) UNION ALL
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND `+isActive+` LIMIT $1) UNION ALL
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND `+isInReview+` LIMIT $1) UNION ALL
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND `+hasEnded+` ORDER BY created_at DESC LIMIT $1)) AS b`, limit)
}

// PaymentsDue reads the bookings that want describes, the longest due first.
func (s *Store) PaymentsDue(ctx context.Context, want storage.DuePayments) ([]ledger.Entry, error) {
	return s.collectWork(ctx, `SELECT picked.* FROM (VALUES (true, $7::int), (false, $8::int)) AS lane (waiting, room), LATERAL (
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
func (s *Store) Backlog(ctx context.Context) (payments int32, since time.Time, err error) {
	err = s.reads.QueryRow(ctx, `SELECT count(*), min(pay_at) FROM bookings WHERE pay_at IS NOT NULL`).Scan(&payments, (*zeronull.Timestamptz)(&since))
	return payments, since, err
}
