// Package dbfault makes one PostgreSQL database hang, refuse writes or tell the
// wrong time, and leaves the other databases of its server alone. It is for drills
// and tests, and needs a superuser's URL that does not go through a [Proxy].
package dbfault

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// The functions that tell the time. CURRENT_TIMESTAMP is syntax, and is not shifted.
var clocks = []string{"now", "clock_timestamp", "statement_timestamp", "transaction_timestamp"}

// shiftedPath finds the shifted clocks before the real ones.
const shiftedPath = "public, shifted_clock, pg_catalog"

// SetReadOnly makes the database refuse writes, and ends its sessions; or lets new
// sessions write again. One that began while it was read-only stays so, as a
// connection to a demoted primary does.
func SetReadOnly(ctx context.Context, url string, on bool) error {
	return administer(ctx, url, func(db database) error {
		if !on {
			return db.alter(ctx, "RESET default_transaction_read_only")
		}
		if err := db.alter(ctx, "SET default_transaction_read_only = on"); err != nil {
			return err
		}
		return db.endSessions(ctx)
	})
}

// ShiftClock makes now() and clock_timestamp() in the database read ahead of the
// real time, or behind it if by is negative. The first call ends the database's
// sessions. Later ones take effect at once, in prepared statements too.
func ShiftClock(ctx context.Context, url string, by time.Duration) error {
	return administer(ctx, url, func(db database) error {
		if err := db.defineClocks(ctx, by); err != nil {
			return err
		}
		if shifted, err := db.hasShiftedPath(ctx); err != nil || shifted {
			return err
		}
		if err := db.alter(ctx, "SET search_path = "+shiftedPath); err != nil {
			return err
		}
		return db.endSessions(ctx)
	})
}

// Clear undoes SetReadOnly and ShiftClock for new sessions. Both are stored in the
// database, and so outlive a process that is killed before it can undo them.
func Clear(ctx context.Context, url string) error {
	return administer(ctx, url, func(db database) error {
		if err := db.alter(ctx, "RESET default_transaction_read_only"); err != nil {
			return err
		}
		if shifted, err := db.hasShiftedPath(ctx); err != nil || !shifted {
			return err
		}
		// The functions stay, since a column's default may have come to name one.
		if err := db.defineClocks(ctx, 0); err != nil {
			return err
		}
		return db.alter(ctx, "RESET search_path")
	})
}

// A database is a session that can write even while the others cannot.
type database struct{ *pgx.Conn }

func administer(ctx context.Context, url string, do func(database) error) error {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return err
	}
	config.RuntimeParams["default_transaction_read_only"] = "off"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) //nolint:errcheck // nothing is left to commit
	return do(database{conn})
}

func (db database) alter(ctx context.Context, change string) error {
	_, err := db.Exec(ctx, "ALTER DATABASE "+pgx.Identifier{db.Config().Database}.Sanitize()+" "+change)
	return err
}

func (db database) hasShiftedPath(ctx context.Context) (shifted bool, err error) {
	err = db.QueryRow(ctx, `SELECT current_setting('search_path') = $1`, shiftedPath).Scan(&shifted)
	return shifted, err
}

func (db database) defineClocks(ctx context.Context, by time.Duration) error {
	sql := "CREATE SCHEMA IF NOT EXISTS shifted_clock;"
	for _, clock := range clocks {
		sql += fmt.Sprintf(`CREATE OR REPLACE FUNCTION shifted_clock.%[1]s() RETURNS timestamptz LANGUAGE sql STABLE
			AS $$ SELECT pg_catalog.%[1]s() + interval '%[2]f seconds' $$;`, clock, by.Seconds())
	}
	_, err := db.Exec(ctx, sql+"ALTER FUNCTION shifted_clock.clock_timestamp() VOLATILE")
	return err
}

// endSessions returns once every other session that had begun is gone. Only a new
// one reads the database's settings.
func (db database) endSessions(ctx context.Context) error {
	var began time.Time
	if err := db.QueryRow(ctx, `SELECT pg_catalog.now()`).Scan(&began); err != nil {
		return err
	}
	for {
		left, err := db.Exec(ctx, `SELECT pg_terminate_backend(pid), pg_sleep(0.001) FROM pg_stat_activity
			WHERE datname = current_database() AND backend_type = 'client backend'
			AND pid <> pg_backend_pid() AND backend_start <= $1`, began)
		if err != nil || left.RowsAffected() == 0 {
			return err
		}
	}
}
