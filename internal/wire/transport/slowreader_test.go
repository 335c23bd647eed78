package transport

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/wire/peerv1"
)

// endless serves a fetch that never ends, and reports how its sends do.
type endless struct {
	peerv1.UnimplementedPeerServiceServer
	gaveUp, unblocked chan error
}

type watched struct {
	grpc.ServerStream
	failed chan<- error
}

func (w watched) SendMsg(m any) error {
	err := w.ServerStream.SendMsg(m)
	if err != nil {
		w.failed <- err
	}
	return err
}

func (e endless) watch(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return handler(server, watched{stream, e.unblocked})
}

func (e endless) Fetch(_ *peerv1.FetchRequest, stream grpc.ServerStreamingServer[peerv1.FetchResponse]) (err error) {
	for err == nil {
		err = stream.Send(&peerv1.FetchResponse{Page: make([]byte, 1<<20)})
	}
	e.gaveUp <- err
	return err
}

func TestAReaderThatStallsIsGivenUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	service := endless{gaveUp: make(chan error, 1), unblocked: make(chan error, 1)}
	server := grpc.NewServer(grpc.ChainStreamInterceptor(service.watch, DropStalledReaders(time.Second)))
	peerv1.RegisterPeerServiceServer(server, service)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err = peerv1.NewPeerServiceClient(conn).Fetch(ctx, &peerv1.FetchRequest{})
	require.NoError(t, err)
	require.Equal(t, codes.DeadlineExceeded, status.Code(<-service.gaveUp))
	require.Error(t, <-service.unblocked)
	require.NoError(t, ctx.Err(), "only the reader's leaving ended the send")
}
