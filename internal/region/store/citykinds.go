package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
)

// CityKinds remembers which cities' bookings are tests. It outlasts the topology, so that
// a ride is settled with the provider that holds its payment.
type CityKinds struct{ reads *postgres.Pool }

// Note records, by city, whether the bookings made since a time are tests. A
// city's first record covers all its earlier bookings too.
func (k *CityKinds) Note(ctx context.Context, test map[string]bool, since time.Time) error {
	cities := slices.Sorted(maps.Keys(test))
	_, err := k.reads.Exec(ctx, `INSERT INTO city_kinds (city, since, test)
		SELECT c.city, CASE WHEN last.since IS NULL THEN '-infinity' ELSE $3::timestamptz END, c.test
		FROM unnest($1::text[], $2::boolean[]) AS c (city, test)
		LEFT JOIN LATERAL (SELECT since, test FROM city_kinds WHERE city = c.city ORDER BY since DESC LIMIT 1) AS last ON true
		WHERE last.since IS NULL OR last.test <> c.test AND last.since < $3 ON CONFLICT DO NOTHING`,
		cities, arrayOf(cities, func(city string) bool { return test[city] }), since)
	return err
}

// Spans returns the bookings that are tests, or those that are not.
func (k *CityKinds) Spans(ctx context.Context, test bool) ([]storage.CitySpan, error) {
	return collect(ctx, k.reads, func(row pgx.CollectableRow) (c storage.CitySpan, err error) {
		err = row.Scan(&c.City, (*zeronull.Timestamptz)(&c.From), (*zeronull.Timestamptz)(&c.Before))
		return c, err
	}, `SELECT city, nullif(since, '-infinity'), before FROM (
		SELECT *, lead(since) OVER (PARTITION BY city ORDER BY since) AS before FROM city_kinds) AS spans WHERE test = $1`, test)
}

// SampleUnknown samples the cities that Note was never told of: of each, up to
// limit bookings that await a payment step, are active, under review, and ended.
func (k *CityKinds) SampleUnknown(ctx context.Context, limit int) ([]ledger.Entry, error) {
	return collectWork(ctx, k.reads, `SELECT b.* FROM (SELECT city AS id FROM tenures EXCEPT SELECT city FROM city_kinds) AS c, LATERAL (
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND pay_at IS NOT NULL LIMIT $1) UNION ALL
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND `+isActive+` LIMIT $1) UNION ALL
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND `+isInReview+` LIMIT $1) UNION ALL
		(SELECT `+workColumns+` FROM bookings WHERE city = c.id AND `+hasEnded+` ORDER BY created_at DESC LIMIT $1)) AS b`, limit)
}
