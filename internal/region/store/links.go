package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
)

// Links keeps the faults that drills put on the links to peers. A cut's end is given and
// returned by the node's clock, and stored by the region's.
type Links struct {
	control *postgres.Pool
	hub     *wake.Hub
	now     func() time.Time
}

// Cut replaces the cut of the link to a peer. The zero LinkCut restores the link.
func (l *Links) Cut(ctx context.Context, peer string, cut storage.LinkCut) error {
	_, err := l.control.Exec(ctx, `INSERT INTO link_cuts VALUES ($1, $2, $3, $4)
		ON CONFLICT (peer) DO UPDATE SET ends_at = excluded.ends_at, fault = excluded.fault, delay = excluded.delay`,
		peer, l.now().Add(max(time.Until(cut.End), -time.Hour)), int16(cut.Fault), cut.Delay)
	l.hub.Notify(wake.Links)
	return err
}

// Cuts returns the cuts that have not ended, by peer.
func (l *Links) Cuts(ctx context.Context) (map[string]storage.LinkCut, error) {
	var (
		peer string
		end  time.Time
		cut  storage.LinkCut
		cuts = map[string]storage.LinkCut{}
	)
	err := l.control.Query(ctx, func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&peer, &end, &cut.Fault, &cut.Delay}, func() error {
			cut.End = time.Now().Add(end.Sub(l.now()))
			cuts[peer] = cut
			return nil
		})
		return err
	}, `SELECT peer, ends_at, fault, delay FROM link_cuts WHERE ends_at > $1`, l.now())
	return cuts, err
}
