package store

import (
	"cmp"
	"context"
	"time"

	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Conflicts reads the verdicts of the reconcilers.
type Conflicts struct{ reads *postgres.Pool }

// ConflictFilter selects conflicts. Its zero value selects all.
type ConflictFilter struct {
	City          string
	NeedsOperator bool
	From          time.Time
	Before        time.Time
	BeforeID      string
}

// List reads verdicts, newest first.
func (c *Conflicts) List(ctx context.Context, f ConflictFilter, limit int) ([]*onecabv1.Conflict, error) {
	sql := `SELECT conflict FROM conflicts WHERE $1 IN ('', city) AND (decided_at, id) < ($2, $3) AND decided_at >= $5`
	if f.NeedsOperator {
		sql += ` AND needs_operator`
	}
	return collect(ctx, c.reads, scanMessage[onecabv1.Conflict], sql+` ORDER BY decided_at DESC, id DESC LIMIT $4`,
		f.City, cmp.Or(f.Before, EndOfTime), f.BeforeID, limit, f.From)
}

// Each visits all the verdicts that List would page through.
func (c *Conflicts) Each(ctx context.Context, f ConflictFilter, visit func(*onecabv1.Conflict) error) error {
	for {
		conflicts, err := c.List(ctx, f, rowsAtOnce)
		if err != nil || len(conflicts) == 0 {
			return err
		}
		for _, conflict := range conflicts {
			if err := visit(conflict); err != nil {
				return err
			}
			f.Before, f.BeforeID = conflict.GetDecideTime().AsTime(), conflict.GetId()
		}
	}
}

// Get reads one verdict, or returns nil.
func (c *Conflicts) Get(ctx context.Context, id string) (*onecabv1.Conflict, error) {
	found, err := collect(ctx, c.reads, scanMessage[onecabv1.Conflict], `SELECT conflict FROM conflicts WHERE id = $1`, id)
	return cmp.Or(found...), err
}

// CountOpen counts the verdicts that need an operator.
func (c *Conflicts) CountOpen(ctx context.Context) (n int32, err error) {
	err = c.reads.QueryRow(ctx, `SELECT count(*) FROM conflicts WHERE needs_operator`).Scan(&n)
	return n, err
}
