package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/wake"
)

// CutLink cuts the link to a peer for a while from now; zero restores it.
func (s *Store) CutLink(ctx context.Context, peer string, d time.Duration) error {
	_, err := s.reads.Exec(ctx, `INSERT INTO link_cuts VALUES ($1, now() + $2::interval)
		ON CONFLICT (peer) DO UPDATE SET ends_at = excluded.ends_at`, peer, d)
	s.hub.Notify(wake.Links)
	return err
}

// LinkCuts returns how much longer each cut link stays cut.
func (s *Store) LinkCuts(ctx context.Context) (map[string]time.Duration, error) {
	var (
		peer string
		left time.Duration
		cuts = map[string]time.Duration{}
	)
	rows, _ := s.reads.Query(ctx, `SELECT peer, ends_at - now() FROM link_cuts WHERE ends_at > now()`)
	_, err := pgx.ForEachRow(rows, []any{&peer, &left}, func() error { cuts[peer] = left; return nil })
	return cuts, err
}
