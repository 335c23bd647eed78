package inbound

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/onecab/onecab/internal/trust/auth"
)

// These tests run on synctest's clock, so their times are exact on any machine.

func accept(context.Context) (auth.Identity, error) { return auth.Identity{Role: auth.Backend}, nil }

// begin passes a call's headers on a connection.
func begin(ctx context.Context, t *testing.T, conn *Conn) context.Context {
	conn.known.Store(true)
	ctx, err := CheckHeaders(accept, nil)(peer.NewContext(ctx, &peer.Peer{LocalAddr: localAddr{conn: conn}}), &tap.Info{})
	require.NoError(t, err)
	return ctx
}

func TestEachRequestHasItsOwnTimeToArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var conn Conn
		distant, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		for range 2 { // the second round finds the connection's timer stopped
			arrived := begin(t.Context(), t, &conn)
			time.Sleep(time.Second)
			start, first := time.Now(), begin(t.Context(), t, &conn)
			time.Sleep(time.Second)
			second := begin(distant, t, &conn)
			Arrived(arrived, 1)

			<-first.Done()
			require.Equal(t, Timeout, time.Since(start))
			<-second.Done()
			require.Equal(t, Timeout+time.Second, time.Since(start))
			require.NoError(t, arrived.Err())
			synctest.Wait()
			require.Zero(t, conn.backlog.calls.Len())
		}
	})
}

func TestASlowRequestHasItsTokenCheckedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withdrawn := errors.New("the key was withdrawn")
		refuse := func(context.Context) (auth.Identity, error) { return auth.Identity{}, withdrawn }
		ctx := begin(t.Context(), t, &Conn{})
		id, err := Caller(ctx, refuse)
		require.NoError(t, err)
		require.Equal(t, auth.Backend, id.Role)

		time.Sleep(tokenFreshFor)
		_, err = Caller(ctx, refuse)
		require.ErrorIs(t, err, withdrawn)
	})
}
