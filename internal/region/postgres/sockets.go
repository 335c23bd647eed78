package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// ErrUnconfirmed means that a commit is visible on the primary, but that its
// synchronous standby may lack it.
var ErrUnconfirmed = errors.New("the synchronous standby has not confirmed a commit")

// errNoCancel keeps pgx from cancelling what it gives up on. A commit that waits for a
// standby stays invisible until then; cancelled, it would show though it can still be lost.
var errNoCancel = errors.New("statements are not cancelled")

// unconfirmed is the key of a connection's mark that somebody else ended such a wait.
const unconfirmed = "unconfirmed"

// sockets are the open network connections to a database.
type sockets struct{ open sync.Map }

type socket struct {
	net.Conn
	of *sockets
}

func (s *socket) Close() error {
	s.of.open.Delete(s)
	return s.Conn.Close()
}

func (s *sockets) closeAll() {
	for open := range s.open.Range {
		_ = open.(*socket).Close()
	}
}

// attach prepares the settings of one new connection.
func (s *sockets) attach(_ context.Context, config *pgx.ConnConfig) error {
	var connected atomic.Bool // after which pgx dials only to cancel
	config.AfterConnect = func(context.Context, *pgconn.PgConn) error {
		connected.Store(true)
		return nil
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if connected.Load() {
			return nil, errNoCancel
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		opened := &socket{conn, s}
		s.open.Store(opened, nil)
		return opened, nil
	}
	// The server then reports success with a warning, whose text depends on its language.
	config.OnNotice = func(conn *pgconn.PgConn, n *pgconn.Notice) {
		if n.Routine == "SyncRepWaitForLSN" {
			conn.CustomData()[unconfirmed] = true
		}
	}
	return nil
}

// abandon frees a broken connection's place in its pool. pgx would keep it for 15 s,
// waiting for the server to say goodbye.
func abandon(conn *pgx.Conn) {
	if conn.IsClosed() {
		_ = conn.PgConn().Conn().Close()
	}
}
