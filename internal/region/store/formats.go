package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/region/postgres"
)

// Formats keeps what the nodes' own reports do not say of formats.
type Formats struct{ control *postgres.Pool }

// KnownFormats is one reading of Formats.
type KnownFormats struct {
	// Peers holds the format that each peer last reported to any of the region's nodes.
	Peers map[string]release.Format
	// UnreportedNode says that a node which writes no report has used the database lately.
	UnreportedNode bool
}

// Sync stores some peers' formats, and then reads all. A node that writes no
// report counts until it has been silent for a while.
func (s *Formats) Sync(ctx context.Context, changed map[string]release.Format, silence time.Duration) (KnownFormats, error) {
	var (
		b pgx.Batch
		f = KnownFormats{Peers: map[string]release.Format{}}
	)
	for _, region := range slices.Sorted(maps.Keys(changed)) { // in order, or two nodes could deadlock
		b.Queue(`INSERT INTO peer_formats VALUES ($1, $2) ON CONFLICT (region) DO UPDATE SET format = $2`, region, changed[region])
	}
	b.Queue(`SELECT region, format FROM peer_formats`).Query(func(rows pgx.Rows) error {
		var (
			region string
			format release.Format
		)
		_, err := pgx.ForEachRow(rows, []any{&region, &format}, func() error {
			f.Peers[region] = format
			return nil
		})
		return err
	})
	b.Queue(`SELECT EXISTS (SELECT FROM unreported_node WHERE seen_at BETWEEN now() - $1::interval AND now() + $1::interval)`, silence).
		QueryRow(func(row pgx.Row) error { return row.Scan(&f.UnreportedNode) })
	err := s.control.Send(ctx, &b)
	return f, err
}
