package store

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/region/postgres"
)

// Lease implements storage.Lease.
type Lease struct {
	control *postgres.Pool
	now     func() time.Time
}

// RenewLease takes or keeps the lease on the region's background work, and
// reports whether holder has it. Another's lease must be older than ttl.
func (l *Lease) RenewLease(ctx context.Context, holder string, ttl time.Duration) (bool, error) {
	tag, err := l.control.Exec(ctx, `UPDATE lease SET holder = $1, renewed_at = $2
		WHERE holder IN ($1, '') OR renewed_at NOT BETWEEN $2::timestamptz - $3::interval AND $2::timestamptz + $3::interval`, holder, l.now(), ttl)
	return tag.RowsAffected() > 0, err
}

// ReleaseLease lets another node take over at once.
func (l *Lease) ReleaseLease(ctx context.Context, holder string) error {
	_, err := l.control.Exec(ctx, `UPDATE lease SET holder = '' WHERE holder = $1`, holder)
	return err
}

// Downtime returns how long ago any node of the region last renewed the lease.
func (l *Lease) Downtime(ctx context.Context) (d time.Duration, err error) {
	err = l.control.QueryRow(ctx, `SELECT $1 - renewed_at FROM lease`, l.now()).Scan(&d)
	return d, err
}
