package api

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/mesh/replication"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

type peerService struct {
	peerv1.UnimplementedPeerServiceServer

	mesh       *peer.Mesh
	replicator *replication.Replicator
	mover      *ownership.Mover
}

func (s *peerService) Ping(ctx context.Context, req *peerv1.PingRequest) (*peerv1.PingResponse, error) {
	return s.mesh.Answer(ctx, s.mesh.Peer(auth.Caller(ctx).Subject), req)
}

func (s *peerService) Follow(req *peerv1.FollowRequest, stream grpc.ServerStreamingServer[peerv1.FollowResponse]) error {
	return s.replicator.Follow(req, stream)
}

func (s *peerService) Barrier(ctx context.Context, req *peerv1.BarrierRequest) (*peerv1.BarrierResponse, error) {
	return s.replicator.ServeBarrier(ctx, req)
}

func (s *peerService) Fetch(req *peerv1.FetchRequest, stream grpc.ServerStreamingServer[peerv1.FetchResponse]) error {
	return s.replicator.ServeFetch(req, stream)
}

func (s *peerService) PrepareHandover(ctx context.Context, _ *peerv1.PrepareHandoverRequest) (*peerv1.PrepareHandoverResponse, error) {
	number, err := s.mover.Prepare(ctx, s.mesh.Peer(auth.Caller(ctx).Subject))
	if err != nil { // the operator needs the cause
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &peerv1.PrepareHandoverResponse{RegionNumber: number}, nil
}
