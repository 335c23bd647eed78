package client_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func failureOf[Req, Res any](ctx context.Context, call func(context.Context, *Req, ...grpc.CallOption) (Res, error)) error {
	_, err := call(ctx, new(Req))
	return err
}

func TestOperatorsCallsStayWhereTheyWereSent(t *testing.T) {
	t.Parallel()
	var (
		attempts []string
		timed    bool
	)
	api := (&stubs{T: t}).connect([]string{"127.0.0.1:1", "127.0.0.1:2"}, client.WithDialOptions(grpc.WithUnaryInterceptor(
		func(ctx context.Context, _ string, _, _ any, conn *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption) error {
			_, timed = ctx.Deadline()
			if attempts = append(attempts, conn.Target()); len(attempts)%2 == 0 {
				return nil
			}
			return ownerAt("127.0.0.1:2").err
		})))
	ctx := t.Context()
	for _, call := range []func() error{
		func() error { return failureOf(ctx, api.RecoverRegion) },
		func() error { return failureOf(ctx, api.FenceCity) },
		func() error { return failureOf(ctx, api.CutLink) },
		func() error { return failureOf(ctx, api.RestoreLink) },
		func() error { return failureOf(ctx, api.MoveCity) },
		func() error { return failureOf(ctx, api.FailoverCity) },
	} {
		attempts = nil
		require.ErrorIs(t, call(), client.OwnerUnreachable)
		require.Equal(t, []string{"127.0.0.1:1"}, attempts)
		require.False(t, timed, "the client set a deadline of its own")
	}

	attempts = nil
	require.NoError(t, errors.Join(failureOf(ctx, api.GetStatus), failureOf(ctx, api.ListReceipts)))
	require.NotContains(t, attempts, "127.0.0.1:2")

	attempts = nil
	_, err := api.GetStatus(ctx, &onecabv1.GetStatusRequest{Region: "named"})
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.1:1", "127.0.0.1:2"}, attempts)
}

func TestAWatcherHearsThatAnOlderCopyIsStale(t *testing.T) {
	t.Parallel()
	s := &stubs{T: t}
	api := s.connect([]string{s.serve("only", reply{revisions: []int32{3}, err: errBroken}, reply{revisions: []int32{1, 2}, stale: true})})
	stream, err := api.WatchBooking(t.Context(), &onecabv1.WatchBookingRequest{})
	require.NoError(t, err)
	for _, stale := range []bool{false, true} {
		m, err := stream.Recv()
		require.NoError(t, err)
		require.EqualValues(t, 3, m.GetBooking().GetRevision())
		require.Equal(t, stale, m.GetStale())
	}
}
