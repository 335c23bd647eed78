package store

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// History reads the past out of the logs: of a booking, and of a failover.
type History struct {
	reads  *postgres.Pool
	region string
}

// FollowTrail visits the records of a booking's trail, and reports whether the
// logs still hold them all.
func (h *History) FollowTrail(ctx context.Context, trail ledger.Trail, visit func(ledger.Record)) (complete bool, err error) {
	wanted, err := trail.Records()
	if err != nil {
		return false, err
	}
	type cursor = *peerv1.Cursor
	found, err := collect(ctx, h.reads, func(row pgx.CollectableRow) (struct{}, error) {
		r, err := scanRecord(row)
		visit(r)
		return struct{}{}, err
	}, `SELECT `+recordColumns+` FROM unnest($1::text[], $2::int[], $3::bigint[]) AS t (region, incarnation, position)
		JOIN log USING (region, incarnation, position)`,
		arrayOf(wanted, func(c cursor) string { return c.GetRegion() }),
		arrayOf(wanted, func(c cursor) int32 { return c.GetIncarnation() }),
		arrayOf(wanted, func(c cursor) int64 { return c.GetPosition() }))
	return len(found) == len(wanted), err
}

// LogStart returns the cursor before the oldest record that the region holds of its
// own log; if it holds none, the head.
func (h *History) LogStart(ctx context.Context) (c ledger.Cursor, err error) {
	err = h.reads.QueryRow(ctx, `SELECT c.incarnation, coalesce(l.position - 1, c.position), coalesce(l.previous_tag, c.tag)
		FROM cursors c LEFT JOIN LATERAL (SELECT * FROM log WHERE region = c.region COLLATE "C" AND incarnation = c.incarnation
			ORDER BY position LIMIT 1) l ON true WHERE own`).Scan(&c.Incarnation, &c.Position, &c.Tag)
	return c, err
}

// Takeovers reads the latest split of each city that this region took since a time.
func (h *History) Takeovers(ctx context.Context, since time.Time) ([]ledger.Split, error) {
	return collect(ctx, h.reads, scanSplit, `SELECT DISTINCT ON (city) `+splitColumns+` FROM splits
		WHERE taker = $1 AND began_at > $2 ORDER BY city, epoch DESC`, h.region, since)
}

// UnloggedWrites reads the bookings that a split's former owner wrote, and that are
// in no log here.
func (h *History) UnloggedWrites(ctx context.Context, split ledger.Split) ([]booking.ID, error) {
	return collect(ctx, h.reads, pgx.RowToStructByPos[booking.ID], `SELECT city, digest FROM unlogged_writes
		WHERE city = $1 AND epoch = $2`, split.City, int32(split.Epoch))
}

// EachRecord visits, once each, the records that either side of a split wrote and
// that were stored while it lasted. It names the cities of all such splits.
func (h *History) EachRecord(ctx context.Context, splits []ledger.Split, visit func(region string, payload []byte, cities []string)) error {
	var (
		cities, formers, takers []string
		began, ended            []time.Time
	)
	for _, split := range splits {
		cities, formers, takers = append(cities, split.City), append(formers, split.Former), append(takers, split.Taker)
		began, ended = append(began, split.Began), append(ended, cmp.Or(split.Healed, EndOfTime))
	}
	var (
		region  string
		payload []byte
		during  []string
	)
	read := func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&region, &payload, &during}, func() error {
			visit(region, payload, during)
			return nil
		})
		return err
	}
	// The first condition only lets the index narrow the search.
	return h.reads.Query(ctx, read, `WITH split (city, former, taker, began, ended) AS (
			SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::timestamptz[]))
		SELECT region, payload, cities FROM log, LATERAL (
			SELECT array_agg(city) AS cities FROM split WHERE region IN (former, taker) AND stored_at BETWEEN began AND ended) AS during
		WHERE stored_at BETWEEN (SELECT min(began) FROM split) AND (SELECT max(ended) FROM split) AND cities IS NOT NULL`,
		cities, formers, takers, began, ended)
}
