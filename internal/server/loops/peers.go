package loops

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// PeerService answers what the other regions' loops ask. A call's context names the caller.
func (l *Loops) PeerService() peerv1.PeerServiceServer { return peerService{Loops: l} }

type peerService struct {
	peerv1.UnimplementedPeerServiceServer
	*Loops
}

func (s peerService) Ping(ctx context.Context, req *peerv1.PingRequest) (*peerv1.PingResponse, error) {
	return s.Mesh.Answer(ctx, s.Mesh.Peer(auth.Caller(ctx).Subject), req)
}

func (s peerService) Follow(req *peerv1.FollowRequest, stream grpc.ServerStreamingServer[peerv1.FollowResponse]) error {
	return s.Replicator.ServeFollow(req, stream)
}

func (s peerService) Barrier(ctx context.Context, req *peerv1.BarrierRequest) (*peerv1.BarrierResponse, error) {
	return s.Replicator.ServeBarrier(ctx, req)
}

func (s peerService) Fetch(req *peerv1.FetchRequest, stream grpc.ServerStreamingServer[peerv1.FetchResponse]) error {
	return s.Replicator.ServeFetch(req, stream)
}

func (s peerService) PrepareHandover(ctx context.Context, _ *peerv1.PrepareHandoverRequest) (*peerv1.PrepareHandoverResponse, error) {
	number, err := s.Mover.Prepare(ctx, s.Mesh.Peer(auth.Caller(ctx).Subject))
	if err != nil { // the operator needs the cause
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &peerv1.PrepareHandoverResponse{RegionNumber: number}, nil
}
