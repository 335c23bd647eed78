package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
)

const migrationPause = 2 * time.Second

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate brings a region's database up to date, as Open does, and returns the
// version of its schema.
func Migrate(ctx context.Context, url, region string) (version int64, err error) {
	s, err := Open(ctx, url, &ledger.Region{Name: region}, &wake.Hub{})
	if err != nil {
		return 0, err
	}
	s.Close()
	return s.schema, nil
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	// A row is the lock, as a session's would not hold behind a pooler.
	locker, err := lock.NewPostgresTableLocker(lock.WithTableLockTimeout(time.Second, 300))
	if err != nil {
		return err
	}
	db := s.db.SQL()
	defer func() { _ = db.Close() }()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithLocker(locker))
	if err != nil {
		return err
	}
	// A migration gives way to a long reader at once, since writes would queue behind it.
	for _, err = provider.Up(ctx); postgres.SQLState(err) == lockNotAvailable; _, err = provider.Up(ctx) {
		slog.Warn("a migration waits for a table that is in use, perhaps by a backup")
		if err := wake.Sleep(ctx, migrationPause); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if s.schema = current; err == nil && current > known {
		return fmt.Errorf("the schema is at version %d, and this onecab knows only up to %d; run a newer one", current, known)
	}
	return err
}
