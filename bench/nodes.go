package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// inTurn books at each of two nodes in turn, as a load balancer would.
type inTurn struct {
	onecabv1.BookingServiceClient
	other onecabv1.BookingServiceClient
	calls atomic.Int64
}

func (t *inTurn) BookRide(ctx context.Context, req *onecabv1.BookRideRequest, options ...grpc.CallOption) (*onecabv1.BookRideResponse, error) {
	if t.calls.Add(1)%2 == 0 {
		return t.other.BookRide(ctx, req, options...)
	}
	return t.BookingServiceClient.BookRide(ctx, req, options...)
}

// nodes shows what it costs to spread the calls over two nodes.
func (r *rig) nodes() error {
	one := r.target(r.At(owner))
	two := one
	two.Bookings = &inTurn{BookingServiceClient: one.Bookings, other: r.anotherNode()}
	for _, n := range []int{1, 512} {
		_ = r.compare(fmt.Sprintf("BookRide/s over two nodes, %d at once", n), "one node", r.rate("book", two, callers(n)), r.rate("book", one, callers(n)))
	}
	return r.err
}
