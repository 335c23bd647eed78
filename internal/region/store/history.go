package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// FollowTrail visits the records of a booking's trail, and reports whether the
// logs still hold them all.
func (s *Store) FollowTrail(ctx context.Context, trail ledger.Trail, visit func(ledger.Record)) (complete bool, err error) {
	wanted, err := trail.Records()
	if err != nil {
		return false, err
	}
	type cursor = *peerv1.Cursor
	found, err := collect(ctx, s, func(row pgx.CollectableRow) (struct{}, error) {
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
func (s *Store) LogStart(ctx context.Context) (c ledger.Cursor, err error) {
	err = s.reads.QueryRow(ctx, `SELECT c.incarnation, coalesce(l.position - 1, c.position), coalesce(l.previous_tag, c.tag)
		FROM cursors c LEFT JOIN LATERAL (SELECT * FROM log WHERE region = c.region COLLATE "C" AND incarnation = c.incarnation
			ORDER BY position LIMIT 1) l ON true WHERE own`).Scan(&c.Incarnation, &c.Position, &c.Tag)
	return c, err
}
