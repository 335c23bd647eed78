// Package gateway takes each call to the region that owns its city, in one hop at
// most, and decides what happens when that region cannot be reached. The routing
// is written once, in Call and Watch, for all methods.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/peer"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// defaultWait bounds the waiting of a call that has no deadline.
	defaultWait = 10 * time.Second
	// answerTime is kept back from a deadline, so that the caller gets our error
	// with the owner's address rather than a bare timeout.
	answerTime = 100 * time.Millisecond
	retryPause = 200 * time.Millisecond
	maxWaiting = 20_000
	// waitingBytes is what a waiting call holds, with the largest valid request.
	waitingBytes = 24 << 10
)

// ErrNoCopy is what Route.FromCopy returns if the region's copy has no answer.
var ErrNoCopy = errors.New("the region's copy cannot answer")

// Region is what the gateway needs of its own region.
type Region interface {
	Region() string
	Now() time.Time
}

// Formats knows which regions lack a feature.
type Formats interface {
	Require(feature release.Feature, regions ...string) error
}

// Gateway routes one node's calls.
type Gateway struct {
	own      Region
	topology *topology.Topology
	mesh     *peer.Mesh
	formats  Formats
	hub      *wake.Hub
	waiting  *share.Budget // the calls that wait for other regions
}

// New returns the gateway of a node in the region own.
func New(own Region, t *topology.Topology, mesh *peer.Mesh, formats Formats, hub *wake.Hub) *Gateway {
	return &Gateway{own, t, mesh, formats, hub, share.NewBudget(share.Memory(12), maxWaiting, "calls waiting for other regions")}
}

// Message constrains *M to be a protobuf message.
type Message[M any] interface {
	*M
	proto.Message
}

// Route says where a call belongs and how to answer it.
type Route[Res any] struct {
	City string
	// Region, if set, takes the call in place of the city's owner.
	Region      string
	Request     proto.Message
	OnPartition onecabv1.OnPartition
	// Serve answers in the owner region.
	Serve func(context.Context) (*Res, error)
	// FromCopy, if set, answers elsewhere while the owner is unreachable.
	FromCopy func(context.Context) (*Res, error)
	// ReadOnly says that a forward that broke off has changed nothing.
	ReadOnly bool
}

func (r *Route[Res]) target(g *Gateway) ledger.Tenure {
	if r.Region != "" {
		return ledger.Tenure{Owner: r.Region}
	}
	return g.mesh.Tenures()[r.City]
}

// Call answers a unary call: here, by the owner, or as the caller asked for a partition.
func Call[Res any, P Message[Res]](ctx context.Context, g *Gateway, r Route[Res]) (*Res, error) {
	// The usual case, a call in the owner region, skips the set-up for waiting below.
	if r.target(g).Owner == g.own.Region() {
		if res, err := r.Serve(ctx); !ledger.Fenced(err) {
			return res, err
		}
	}
	waiting, release, err := g.waiting.Acquire(ctx, waitingBytes)
	if err != nil {
		return nil, err
	}
	defer release()
	bounded, cancel := withWaitDeadline(waiting)
	defer cancel()
	routes := g.hub.Watch(wake.Routes)
	defer routes.Close()

	for brokeOff := false; ; {
		t := r.target(g)
		if t.Owner == g.own.Region() {
			res, err := r.Serve(ctx)
			if !ledger.Fenced(err) {
				return res, err
			}
			if g.awaitTenure(bounded, routes, t) != nil {
				return nil, apierror.New(apierror.Unavailable, err.Error())
			}
			continue
		}
		if Forwarded(ctx) {
			return nil, notOwner(t)
		}

		res := new(Res)
		switch outcome, err := g.forward(bounded, t, r.Request, P(res)); outcome {
		case answered:
			return res, nil
		case refused:
			return nil, err
		case misdirected:
			if g.awaitTenure(bounded, routes, t) == nil {
				continue
			}
		case lost:
			brokeOff = !r.ReadOnly
		case unsent:
		}

		if r.FromCopy != nil {
			if res, err := r.FromCopy(ctx); !errors.Is(err, ErrNoCopy) {
				return res, err
			}
		}
		if r.OnPartition != onecabv1.OnPartition_ON_PARTITION_PARK || routes.Wait(bounded, retryPause) != nil {
			if share.Evicted(waiting) && !brokeOff {
				return nil, context.Cause(waiting)
			}
			return nil, g.unreachable(t, brokeOff, r.OnPartition)
		}
	}
}

// withWaitDeadline bounds a call's wait for other regions.
func withWaitDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithTimeout(ctx, defaultWait)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(answerTime, time.Until(deadline)/10)))
}

// awaitTenure follows a refusal by the fence. It returns at once if this node was
// merely behind, and otherwise waits a moment for a handover to end.
func (g *Gateway) awaitTenure(ctx context.Context, routes *wake.Waiter, tried ledger.Tenure) error {
	if g.mesh.Tenures()[tried.City].Epoch != tried.Epoch {
		return ctx.Err()
	}
	g.hub.NotifyHere(wake.Tenures)
	return routes.Wait(ctx, retryPause)
}

func (g *Gateway) unreachable(t ledger.Tenure, brokeOff bool, asked onecabv1.OnPartition) error {
	metadata := []string{apierror.OwnerRegion, t.Owner}
	if owner := g.topology.Region(t.Owner); owner != nil {
		metadata = append(metadata, apierror.OwnerAddress, owner.GRPC, apierror.OwnerHTTPAddress, owner.HTTP)
		if asked == onecabv1.OnPartition_ON_PARTITION_REDIRECT && !brokeOff {
			metadata = append(metadata, apierror.Redirect, "true")
		}
	}
	if brokeOff {
		message := fmt.Sprintf("the call to %s broke off and may have taken effect; repeating it, with the same key, is safe", t.Owner)
		return apierror.New(apierror.OutcomeUnknown, message, metadata...)
	}
	message := fmt.Sprintf("%s cannot be reached from %s", t.Owner, g.own.Region())
	if t.City != "" {
		message = fmt.Sprintf("%s owns %s and cannot be reached from %s", t.Owner, t.City, g.own.Region())
	}
	return apierror.New(apierror.OwnerUnreachable, message, metadata...)
}
