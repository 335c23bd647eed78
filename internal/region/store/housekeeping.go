package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// What is here concerns this region alone, so it bypasses the log.

// RenewLease takes or keeps the lease on the region's background work, and
// reports whether holder has it. Another's lease must be older than ttl.
func (s *Store) RenewLease(ctx context.Context, holder string, ttl time.Duration) (bool, error) {
	tag, err := s.control.Exec(ctx, `UPDATE lease SET holder = $1, renewed_at = $2
		WHERE holder IN ($1, '') OR renewed_at NOT BETWEEN $2::timestamptz - $3::interval AND $2::timestamptz + $3::interval`, holder, s.Now(), ttl)
	return tag.RowsAffected() > 0, err
}

// ReleaseLease lets another node take over at once.
func (s *Store) ReleaseLease(ctx context.Context, holder string) error {
	_, err := s.control.Exec(ctx, `UPDATE lease SET holder = '' WHERE holder = $1`, holder)
	return err
}

// Downtime returns how long ago any node of the region last renewed the lease.
func (s *Store) Downtime(ctx context.Context) (d time.Duration, err error) {
	err = s.control.QueryRow(ctx, `SELECT $1 - renewed_at FROM lease`, s.Now()).Scan(&d)
	return d, err
}

// StateForPing is State for pings, which must not wait behind other reads.
func (s *Store) StateForPing(ctx context.Context) (state ledger.State, err error) {
	var b pgx.Batch
	queueState(&b, &state)
	err = s.control.Send(ctx, &b)
	return state, err
}

const raiseAlarm = `INSERT INTO alarms (kind, subject, message) VALUES ($1, $2, $3)
	ON CONFLICT (kind, subject) DO UPDATE SET message = $3`

// RaiseAlarm stores an alarm until it is cleared.
func (s *Store) RaiseAlarm(ctx context.Context, a ledger.Alarm) error {
	_, err := s.reads.Exec(ctx, raiseAlarm, a.Kind, a.Subject, a.Message)
	return err
}

// ClearAlarms clears the alarms of some kinds: about one subject, or all if that is empty.
func (s *Store) ClearAlarms(ctx context.Context, subject string, kinds ...string) error {
	_, err := s.reads.Exec(ctx, `DELETE FROM alarms WHERE $1 IN ('', subject) AND kind = ANY ($2)`, subject, kinds)
	return err
}

// Alarms reads the latest hundred alarms.
func (s *Store) Alarms(ctx context.Context) ([]*onecabv1.Alarm, error) {
	return collect(ctx, s, func(row pgx.CollectableRow) (*onecabv1.Alarm, error) {
		var (
			a      onecabv1.Alarm
			raised time.Time
		)
		err := row.Scan(&a.Kind, &a.Subject, &a.Message, &raised)
		a.RaiseTime = timestamppb.New(raised)
		return &a, err
	}, `SELECT kind, subject, message, raised_at FROM alarms ORDER BY raised_at DESC LIMIT 100`)
}
