package store

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// Resume runs ledger.Resume for a ride whose driver has just been heard, and
// returns the ride as it then stands. While the rider's later booking keeps the
// ride under review, the driver's heartbeats take no lock.
func (l *Ledger) Resume(ctx context.Context, b *booking.Booking, actor string) (*booking.Booking, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	c := &ledger.Resume{ID: b.ID, Driver: b.Driver(), Actor: actor}
	// Active bookings and the others have an index each.
	err := l.reads.QueryRow(ctx, `SELECT greatest(
		(SELECT max(created_at) FROM bookings WHERE rider = $1 AND active),
		(SELECT max(created_at) FROM bookings WHERE rider = $1 AND NOT active))`, b.Rider()).Scan((*zeronull.Timestamptz)(&c.LastBooked))
	if err != nil || c.LastBooked.After(b.Silenced) {
		return b, err
	}
	if err := l.Submit(ctx, c); err != nil {
		return b, err
	}
	return c.Result, nil
}
