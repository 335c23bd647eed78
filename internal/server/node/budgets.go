package node

import (
	"context"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/inbound"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const (
	maxStreams = 50_000
	// What a stream holds, as measured while it is relayed. One over HTTP has a
	// connection of its own, and both ends of a gRPC stream.
	grpcStreamBytes = 40 << 10
	httpStreamBytes = 96 << 10
	// maxLargeBytes bounds each budget for large messages, however much memory there is.
	maxLargeBytes = 64 << 20
)

// budgets bound what callers hold of a node's memory, over all its ports.
type budgets struct {
	arriving *share.Budget // gRPC requests that have not arrived in full
	transit  *share.Budget // large HTTP bodies and answers
	requests *share.Budget // large requests that are being answered, by their size on the wire
	streams  *share.Budget
}

func newBudgets() budgets {
	large := func(percent int64, what string) *share.Budget {
		return share.NewBudget(min(share.Memory(percent), maxLargeBytes), math.MaxInt32, what)
	}
	return budgets{
		arriving: large(4, "requests on their way"),
		transit:  large(3, "large requests and answers on their way"),
		requests: large(1, "large requests in hand"),
		streams:  share.NewBudget(share.Memory(50), maxStreams, "open streams"),
	}
}

// run handles a request of some size, within the budget for large ones if it is one.
func (b budgets) run(ctx context.Context, req any, size int, handle grpc.UnaryHandler) (any, error) {
	if size <= inbound.SmallRequest {
		return handle(ctx, req)
	}
	ctx, release, err := b.requests.Acquire(ctx, size)
	if err != nil {
		return nil, err
	}
	defer release()
	res, err := handle(ctx, req)
	if err != nil && share.Evicted(ctx) {
		err = apierror.New(apierror.OutcomeUnknown, "the call gave way to another caller's and may have taken effect; repeating it is safe")
	}
	return res, err
}

func streamBytes(ctx context.Context) int {
	if from, ok := peer.FromContext(ctx); ok && inbound.ConnAt(from.LocalAddr) == nil { // from within the process
		return httpStreamBytes
	}
	return grpcStreamBytes
}
