package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

// These reads feed the background work. Each walks an index of open bookings
// alone, so none slows down as finished ones pile up.

// Waiting reads a city's bookings that need an offer, oldest first, from the one
// after a given booking, or from the start if that is nil.
func (s *Store) Waiting(ctx context.Context, city, vehicleType string, after *booking.Booking, limit int) ([]ledger.Entry, error) {
	if after == nil {
		after = &booking.Booking{}
	}
	return s.collectWork(ctx, `SELECT `+workColumns+` FROM bookings
		WHERE city = $1 AND waiting_for = $2 AND (created_at, digest) > ($3, $4)
		ORDER BY created_at, digest LIMIT $5`, city, vehicleType, after.Created, after.ID.Digest, limit)
}

// Due reads, for each city, up to limit bookings whose deadlines need a look.
func (s *Store) Due(ctx context.Context, cities []string, by time.Time, limit int) ([]ledger.Entry, error) {
	return s.collectWork(ctx, `SELECT due.* FROM unnest($1::text[]) AS c (id), LATERAL (
		SELECT `+workColumns+` FROM bookings WHERE city = c.id AND due_at <= $2 ORDER BY due_at LIMIT $3) AS due`,
		cities, by, limit)
}

// Unsettled reads, for each city, up to limit bookings that await the reconciler.
func (s *Store) Unsettled(ctx context.Context, cities []string, limit int) ([]booking.ID, error) {
	return collect(ctx, s, pgx.RowToStructByPos[booking.ID], `SELECT u.* FROM unnest($1::text[]) AS c (id), LATERAL (
		SELECT city, digest FROM bookings WHERE city = c.id AND unsettled ORDER BY created_at LIMIT $2) AS u`, cities, limit)
}

// Census counts open bookings.
func (s *Store) Census(ctx context.Context, cities ...string) (c storage.Census, err error) {
	err = s.reads.QueryRow(ctx, `SELECT count(*) FILTER (WHERE `+isMatching+`), count(*) FILTER (WHERE `+isCab+`),
		(SELECT count(*) FROM bookings WHERE city = ANY ($1) AND unsettled)
		FROM bookings WHERE city = ANY ($1) AND `+isActive, cities).Scan(&c.Matching, &c.Cabs, &c.Unsettled)
	return c, err
}

// DuplicateTrips counts the riders who have two cabs or more, in any cities.
func (s *Store) DuplicateTrips(ctx context.Context) (riders int32, err error) {
	err = s.reads.QueryRow(ctx, `SELECT count(*) FROM (SELECT FROM bookings WHERE engaged AND `+unindexed(isCab)+`
		GROUP BY rider HAVING count(*) > 1) AS duplicated`).Scan(&riders)
	return riders, err
}

// OpenConflicts counts the verdicts that need an operator.
func (s *Store) OpenConflicts(ctx context.Context) (n int32, err error) {
	err = s.reads.QueryRow(ctx, `SELECT count(*) FROM conflicts WHERE needs_operator`).Scan(&n)
	return n, err
}
