package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/link"
	"github.com/onecab/onecab/internal/wake"
)

// A cut is stored by the database's clock, on which all the region's nodes agree,
// and crosses over to each node's as the time that it has left.

// CutLink replaces the cut of the link to a peer. The zero Cut restores the link.
func (s *Store) CutLink(ctx context.Context, peer string, cut link.Cut) error {
	_, err := s.reads.Exec(ctx, `INSERT INTO link_cuts VALUES ($1, now() + $2::interval, $3, $4)
		ON CONFLICT (peer) DO UPDATE SET ends_at = excluded.ends_at, fault = excluded.fault, delay = excluded.delay`,
		peer, max(time.Until(cut.End), 0), int16(cut.Fault), cut.Delay)
	s.hub.Notify(wake.Links)
	return err
}

// LinkCuts returns the cuts that have not ended, by peer.
func (s *Store) LinkCuts(ctx context.Context) (map[string]link.Cut, error) {
	var (
		peer string
		left time.Duration
		cut  link.Cut
		cuts = map[string]link.Cut{}
	)
	rows, _ := s.reads.Query(ctx, `SELECT peer, ends_at - now(), fault, delay FROM link_cuts WHERE ends_at > now()`)
	_, err := pgx.ForEachRow(rows, []any{&peer, &left, &cut.Fault, &cut.Delay}, func() error {
		cut.End = time.Now().Add(left)
		cuts[peer] = cut
		return nil
	})
	return cuts, err
}
