package embedded

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/lab/child"
)

const (
	superuser       = "postgres"
	maxDatabaseName = 63 // bytes; PostgreSQL silently cuts longer names
)

// Postgres is a running PostgreSQL server. It is safe for concurrent use.
type Postgres struct {
	// Description says which server was chosen, for people to read.
	Description string

	server   *server
	password string
	creating sync.Mutex // CREATE DATABASE has no IF NOT EXISTS
	stop     func() error
}

// StartPostgres starts PostgreSQL on the data under dir, creating both if need
// be. It prefers installed binaries and otherwise downloads some. Existing data
// is only ever opened by its own major version. ctx bounds the start only.
//
// Everything it keeps in dir has a name that starts with "postgres", and the
// server's log is postgres.log. One process at a time can use a dir.
func StartPostgres(ctx context.Context, dir string) (*Postgres, error) {
	return startPostgres(ctx, dir, defaultDownloader().findOrDownload)
}

// StartInstalledPostgres is [StartPostgres] with [ErrNotInstalled] for a fallback.
func StartInstalledPostgres(ctx context.Context, dir string) (*Postgres, error) {
	return startPostgres(ctx, dir, findInstalled)
}

func startPostgres(ctx context.Context, dir string, find finder) (_ *Postgres, err error) {
	c, err := lockCluster(dir)
	if err != nil {
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start PostgreSQL in %s: %w", dir, err), c.unlock())
		}
	}()

	bin, err := c.prepare(ctx, find)
	if err != nil {
		return nil, err
	}
	password, err := os.ReadFile(c.passwordFile)
	if err != nil {
		return nil, fmt.Errorf("the data needs its password; restore that or remove %s: %w", c.data, err)
	}
	log, err := os.OpenFile(c.logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	s := &server{launch: func(ctx context.Context, pickPort func() (string, error)) (*child.Process, string, error) {
		return c.serve(ctx, bin, log, pickPort)
	}}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return &Postgres{
		Description: bin.String(),
		server:      s,
		password:    string(password),
		stop: sync.OnceValue(func() error {
			return errors.Join(s.stop(fastShutdown), log.Close(), c.unlock())
		}),
	}, nil
}

// Database returns the URL of the named database, creating it if it is missing.
// The URL holds the superuser's password.
func (p *Postgres) Database(ctx context.Context, name string) (string, error) {
	if name == "" || len(name) > maxDatabaseName {
		return "", fmt.Errorf("database name %q must be 1 to %d bytes long", name, maxDatabaseName)
	}
	if err := p.createIfMissing(ctx, name); err != nil {
		return "", fmt.Errorf("create database %q: %w", name, err)
	}
	return p.url(name), nil
}

// Stop shuts the server down cleanly and frees its directory for the next
// start. It may be called again.
func (p *Postgres) Stop() error { return p.stop() }

// Crash ends the server with no checkpoint, and starts it again on the same
// address after a while. If ctx ends first, the server stays down.
func (p *Postgres) Crash(ctx context.Context, downFor time.Duration) error {
	return p.server.crash(ctx, immediateShutdown, downFor)
}

func (p *Postgres) createIfMissing(ctx context.Context, name string) error {
	p.creating.Lock()
	defer p.creating.Unlock()
	conn, err := pgx.Connect(ctx, p.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx) //nolint:errcheck // nothing is left to commit

	var exists bool
	err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", name).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = conn.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()+" TEMPLATE template0")
	return err
}

func (p *Postgres) url(database string) string {
	return (&url.URL{
		Scheme:   "postgres",
		User:     url.UserPassword(superuser, p.password),
		Host:     p.server.addr,
		Path:     "/" + database,
		RawQuery: "sslmode=disable",
	}).String()
}
