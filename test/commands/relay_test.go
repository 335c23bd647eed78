package commands_test

import (
	"errors"
	"io"
	"net"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/onecab/onecab/internal/config/cluster"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

// relay returns a way to India on which each call goes through intercept, which
// passes it on by calling forward.
func relay(t *testing.T, c *tc.Cluster, tokens cluster.Tokens, intercept func(method string, forward func() error) error) *cluster.Cluster {
	t.Helper()
	node, err := grpc.NewClient(c.Regions[tc.India].GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() })
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, caller grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(caller)
		return intercept(path.Base(method), func() error { return forward(caller, node, method) })
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	through, err := cluster.New(cluster.File{Regions: map[string]cluster.Region{tc.India: {GRPC: listener.Addr().String()}}, Tokens: tokens})
	require.NoError(t, err)
	t.Cleanup(through.Close)
	return through
}

func forward(caller grpc.ServerStream, node *grpc.ClientConn, method string) error {
	var message emptypb.Empty // which keeps the fields that it does not know
	if err := caller.RecvMsg(&message); err != nil {
		return err
	}
	headers, _ := metadata.FromIncomingContext(caller.Context())
	answers, err := node.NewStream(metadata.NewOutgoingContext(caller.Context(), headers), &grpc.StreamDesc{ServerStreams: true}, method)
	if err == nil {
		err = answers.SendMsg(&message)
	}
	for err == nil {
		if err = answers.RecvMsg(&message); err == nil {
			err = caller.SendMsg(&message)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
