package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/server/admission"
	"github.com/onecab/onecab/internal/wire/apierror"
)

const (
	// lightRows is the most that a light read returns.
	lightRows = defaultPageSize
	// sendGrace is how long a heavy read keeps its slot while its answer is encoded and
	// sent, which can cost more than reading it. A slow caller holds it no longer.
	sendGrace = 50 * time.Millisecond
)

// admit lets a read of up to so many rows begin. The caller calls done after it.
func admit(ctx context.Context, reads *admission.Gate, rows int) (done func(), err error) {
	weight := admission.Light
	if rows > lightRows {
		weight = admission.Heavy
	}
	leave, err := reads.Enter(ctx, weight, flowOf(ctx))
	if errors.Is(err, admission.ErrShed) {
		return nil, apierror.New(apierror.Overloaded, err.Error())
	}
	if err != nil || weight == admission.Light {
		return leave, err
	}
	return func() {
		context.AfterFunc(ctx, leave)
		time.AfterFunc(sendGrace, leave)
	}, nil
}

// flowOf gives each token its own turns, and within a token each method.
func flowOf(ctx context.Context) string {
	method, _ := grpc.Method(ctx)
	return fmt.Sprint(method, share.Of(ctx))
}
