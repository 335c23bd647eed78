package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// RaisedKinds returns those of some kinds of alarm that are raised, however long ago.
func (s *Store) RaisedKinds(ctx context.Context, kinds ...string) ([]string, error) {
	return collect(ctx, s, pgx.RowTo[string], `SELECT kind FROM unnest($1::text[]) AS k (kind)
		WHERE EXISTS (SELECT FROM alarms WHERE alarms.kind = k.kind)`, kinds)
}
