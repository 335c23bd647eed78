package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/readlimit"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const (
	// lightRows is the most that a light read returns.
	lightRows = defaultPageSize
	// sendGrace is how long a heavy read keeps its slot while its answer is encoded and
	// sent, which can cost more than reading it. A slow caller holds it no longer.
	sendGrace = 50 * time.Millisecond
)

// beginRead waits for the turn of a read of up to so many rows. Call done after it.
func beginRead(ctx context.Context, reads *readlimit.Limiter, rows int) (done func(), err error) {
	weight := readlimit.Light
	if rows > lightRows {
		weight = readlimit.Heavy
	}
	release, err := reads.Acquire(ctx, weight, flowOf(ctx))
	if errors.Is(err, readlimit.ErrShed) {
		return nil, apierror.New(apierror.Overloaded, err.Error())
	}
	if err != nil || weight == readlimit.Light {
		return release, err
	}
	return func() {
		context.AfterFunc(ctx, release)
		time.AfterFunc(sendGrace, release)
	}, nil
}

// flowOf gives each token its own turns, and within a token each method.
func flowOf(ctx context.Context) string {
	method, _ := grpc.Method(ctx)
	return fmt.Sprint(method, share.Of(ctx))
}
