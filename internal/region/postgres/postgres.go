// Package postgres connects to PostgreSQL as it is found in production: behind a
// pooler, with a synchronous standby, and failing over without closing its sockets.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	connectTimeout = 3 * time.Second
	// pingTimeout is for a connection that has been idle, which a firewall may have forgotten.
	pingTimeout = time.Second
)

// Database is the way to one database, for any number of pools.
type Database struct {
	config *pgxpool.Config
	// pooled says that a pooler stands in between, so that each transaction may run in
	// another session.
	pooled  bool
	sockets sockets
	pools   []*Pool
}

// CheckURL fails if Open could not read a URL.
func CheckURL(url string) error {
	_, err := parseURL(url)
	return err
}

func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // which quotes the URL, and can miss the password in a malformed one
		return nil, errors.New("not a URL such as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full, or a file that it names is missing")
	}
	return config, nil
}

// Open finds out how the database at a URL is reached.
func Open(ctx context.Context, url string) (d *Database, err error) {
	d = &Database{}
	if d.config, err = parseURL(url); err != nil {
		return nil, err
	}
	config := d.config.ConnConfig
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if d.pooled, err = behindPooler(ctx, config); err != nil {
		return nil, err
	}
	if d.pooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // a named statement belongs to one session
	}
	d.config.PingTimeout = pingTimeout
	d.config.BeforeConnect = d.sockets.attach
	d.config.BeforeClose = abandon
	return d, nil
}

// behindPooler relies on a pooler having to make up the process ID that it gives a client.
func behindPooler(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	defer func() { _ = conn.Close(ctx) }()
	var pid uint32
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid != conn.PgConn().PID(), err
}

// SQL returns a handle for libraries that need package sql. It has no deadlines.
func (d *Database) SQL() *sql.DB { return stdlib.OpenDB(*d.config.ConnConfig) }

// Reconnect closes every connection, failing the calls that wait on one. Later
// calls connect afresh.
func (d *Database) Reconnect() {
	d.sockets.closeAll()
	d.Renew()
}

// Renew replaces every connection once it is idle.
func (d *Database) Renew() {
	for _, p := range d.pools {
		p.conns.Reset()
	}
}

// Close disconnects, once the calls under way have ended.
func (d *Database) Close() {
	for _, p := range d.pools {
		p.conns.Close()
	}
}

// SQLState returns the code of the server's error, or "" if the server did not answer.
func SQLState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}
