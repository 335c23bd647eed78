package node

import (
	"context"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/intake"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const (
	maxStreams = 50_000
	// What a stream holds, as measured while it is relayed. One over HTTP has a
	// connection of its own, and both ends of a gRPC stream.
	grpcStreamBytes = 40 << 10
	httpStreamBytes = 96 << 10
	// maxLargeBytes bounds each room for large messages, however much memory there is.
	maxLargeBytes = 64 << 20
)

// rooms bound what callers hold of a node's memory, over all its ports.
type rooms struct {
	arriving *share.Room // gRPC requests that are not yet whole
	transit  *share.Room // large HTTP bodies and answers
	requests *share.Room // large requests that are being answered, by their size on the wire
	streams  *share.Room
}

func newRooms() rooms {
	large := func(percent int64, what string) *share.Room {
		return share.NewRoom(min(share.Memory(percent), maxLargeBytes), math.MaxInt32, what)
	}
	return rooms{
		arriving: large(4, "requests on their way"),
		transit:  large(3, "large requests and answers on their way"),
		requests: large(1, "large requests in hand"),
		streams:  share.NewRoom(share.Memory(50), maxStreams, "open streams"),
	}
}

// run handles a request of some size, within the room for large ones if it is one.
func (r rooms) run(ctx context.Context, req any, size int, handle grpc.UnaryHandler) (any, error) {
	if size <= intake.SmallRequest {
		return handle(ctx, req)
	}
	ctx, leave, err := r.requests.Enter(ctx, size)
	if err != nil {
		return nil, err
	}
	defer leave()
	res, err := handle(ctx, req)
	if err != nil && share.Shed(ctx) {
		err = apierror.New(apierror.OutcomeUnknown, "the call gave way to another caller's and may have taken effect; repeating it is safe")
	}
	return res, err
}

func streamBytes(ctx context.Context) int {
	if from, ok := peer.FromContext(ctx); ok && intake.At(from.LocalAddr) == nil { // from within the process
		return httpStreamBytes
	}
	return grpcStreamBytes
}
