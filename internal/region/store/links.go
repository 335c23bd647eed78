package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/mesh/link"
)

// A cut is stored by the region's clock, and crosses over to each node's timers as
// the time that it has left.

// CutLink replaces the cut of the link to a peer. The zero Cut restores the link.
func (s *Store) CutLink(ctx context.Context, peer string, cut link.Cut) error {
	_, err := s.control.Exec(ctx, `INSERT INTO link_cuts VALUES ($1, $2, $3, $4)
		ON CONFLICT (peer) DO UPDATE SET ends_at = excluded.ends_at, fault = excluded.fault, delay = excluded.delay`,
		peer, s.Now().Add(max(time.Until(cut.End), -time.Hour)), int16(cut.Fault), cut.Delay)
	s.hub.Notify(wake.Links)
	return err
}

// LinkCuts returns the cuts that have not ended, by peer.
func (s *Store) LinkCuts(ctx context.Context) (map[string]link.Cut, error) {
	var (
		peer string
		end  time.Time
		cut  link.Cut
		cuts = map[string]link.Cut{}
	)
	err := s.control.Query(ctx, func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&peer, &end, &cut.Fault, &cut.Delay}, func() error {
			cut.End = time.Now().Add(end.Sub(s.Now()))
			cuts[peer] = cut
			return nil
		})
		return err
	}, `SELECT peer, ends_at, fault, delay FROM link_cuts WHERE ends_at > $1`, s.Now())
	return cuts, err
}
