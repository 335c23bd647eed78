package postgres

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// defaultTimeout is for a call that brings no deadline.
const defaultTimeout = 10 * time.Second

// Begin opens a transaction that outlasts its batch, of which it must be the first statement.
const Begin = `BEGIN ISOLATION LEVEL READ COMMITTED`

// Settings are values for some of the server's parameters.
type Settings map[string]string

// statement applies the settings to the session, or only to the transaction.
func (s Settings) statement(local string) string {
	var calls []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		calls = append(calls, `set_config('`+name+`', '`+s[name]+`', `+local+`)`)
	}
	return `SELECT ` + strings.Join(calls, `, `)
}

// Pool is some connections that are kept for one kind of work. Every call has a deadline.
type Pool struct {
	// Guard, if set, is asked before each call, and can refuse it.
	Guard func(context.Context) error

	conns *pgxpool.Pool
	// prelude opens every transaction, if settings cannot be left in the session.
	prelude string
}

// NewPool adds a pool, which connects when it is first used. Add all before using any.
func (d *Database) NewPool(ctx context.Context, size int32, settings Settings) (p *Pool, err error) {
	p = &Pool{}
	config := d.config.Copy()
	if config.MaxConns = size; d.pooled {
		p.prelude = settings.statement(`true`)
	} else {
		config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			ctx, cancel := context.WithTimeout(ctx, connectTimeout)
			defer cancel()
			_, err := conn.Exec(ctx, settings.statement(`false`))
			return err
		}
	}
	if p.conns, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	d.pools = append(d.pools, p)
	return p, nil
}

// Conn is a connection on loan from its pool.
type Conn struct {
	conn    *pgxpool.Conn
	prelude string
}

// Acquire lends a connection, for calls whose deadlines are the borrower's to set.
func (p *Pool) Acquire(ctx context.Context) (Conn, error) {
	if p.Guard != nil {
		if err := p.Guard(ctx); err != nil {
			return Conn{}, err
		}
	}
	conn, err := p.conns.Acquire(ctx)
	return Conn{conn, p.prelude}, err
}

// Release returns the connection. If it is in a transaction it is closed, which rolls that back.
func (c Conn) Release() { c.conn.Release() }

// Discard makes Release close the connection.
func (c Conn) Discard(ctx context.Context) { _ = c.conn.Conn().Close(ctx) }

// Send runs a batch in one round trip, and calls its statements' callbacks.
func (c Conn) Send(ctx context.Context, b *pgx.Batch) error {
	session := c.conn.Conn().PgConn()
	if c.prelude != "" && b.Len() > 0 && session.TxStatus() == 'I' {
		at := 0
		if b.QueuedQueries[0].SQL == Begin {
			at = 1
		}
		b.QueuedQueries = slices.Insert(b.QueuedQueries, at, &pgx.QueuedQuery{SQL: c.prelude})
	}
	err := c.conn.SendBatch(ctx, b).Close()
	if marks := session.CustomData(); marks[unconfirmed] != nil {
		delete(marks, unconfirmed)
		return ErrUnconfirmed
	}
	return err
}

// Use lends a connection to fn, under a deadline.
func (p *Pool) Use(ctx context.Context, fn func(context.Context, Conn) error) error {
	if _, set := ctx.Deadline(); !set {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	conn, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return fn(ctx, conn)
}

// Send is Conn.Send on any connection.
func (p *Pool) Send(ctx context.Context, b *pgx.Batch) error {
	return p.Use(ctx, func(ctx context.Context, conn Conn) error { return conn.Send(ctx, b) })
}

// Exec runs one statement.
func (p *Pool) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	var b pgx.Batch
	b.Queue(sql, args...).Exec(func(done pgconn.CommandTag) error {
		tag = done
		return nil
	})
	err = p.Send(ctx, &b)
	return tag, err
}

// Query runs one statement, and has read go through its rows.
func (p *Pool) Query(ctx context.Context, read func(pgx.Rows) error, sql string, args ...any) error {
	var b pgx.Batch
	b.Queue(sql, args...).Query(read)
	return p.Send(ctx, &b)
}

// QueryRow returns a statement's first row. It runs when that is scanned.
func (p *Pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return scanner(func(into ...any) error {
		var b pgx.Batch
		b.Queue(sql, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
		return p.Send(ctx, &b)
	})
}

type scanner func(into ...any) error

func (s scanner) Scan(into ...any) error { return s(into...) }
