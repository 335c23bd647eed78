package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Alarms implements storage.Alarms. They concern this region alone, and are not logged.
type Alarms struct{ reads *postgres.Pool }

const raiseAlarm = `INSERT INTO alarms (kind, subject, message) VALUES ($1, $2, $3)
	ON CONFLICT (kind, subject) DO UPDATE SET message = $3`

// RaiseAlarm stores an alarm until it is cleared.
func (as *Alarms) RaiseAlarm(ctx context.Context, a ledger.Alarm) error {
	_, err := as.reads.Exec(ctx, raiseAlarm, a.Kind, a.Subject, a.Message)
	return err
}

// ClearAlarms clears the alarms of some kinds: about one subject, or all if that is empty.
func (as *Alarms) ClearAlarms(ctx context.Context, subject string, kinds ...string) error {
	_, err := as.reads.Exec(ctx, `DELETE FROM alarms WHERE $1 IN ('', subject) AND kind = ANY ($2)`, subject, kinds)
	return err
}

// Latest reads the latest hundred alarms.
func (as *Alarms) Latest(ctx context.Context) ([]*onecabv1.Alarm, error) {
	return collect(ctx, as.reads, func(row pgx.CollectableRow) (*onecabv1.Alarm, error) {
		var (
			a      onecabv1.Alarm
			raised time.Time
		)
		err := row.Scan(&a.Kind, &a.Subject, &a.Message, &raised)
		a.RaiseTime = timestamppb.New(raised)
		return &a, err
	}, `SELECT kind, subject, message, raised_at FROM alarms ORDER BY raised_at DESC LIMIT 100`)
}

// RaisedKinds returns those of some kinds of alarm that are raised, however long ago.
func (as *Alarms) RaisedKinds(ctx context.Context, kinds ...string) ([]string, error) {
	return collect(ctx, as.reads, pgx.RowTo[string], `SELECT kind FROM unnest($1::text[]) AS k (kind)
		WHERE EXISTS (SELECT FROM alarms WHERE alarms.kind = k.kind)`, kinds)
}
