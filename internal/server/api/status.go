package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// countPatience lets a status say what is wrong before its caller gives up on it.
const countPatience = 2 * time.Second

type adminService struct {
	onecabv1.UnimplementedAdminServiceServer
	*Node
}

func (s adminService) GetStatus(ctx context.Context, req *onecabv1.GetStatusRequest) (*onecabv1.GetStatusResponse, error) {
	var c check
	region := cmp.Or(req.GetRegion(), s.Store.Region())
	if c.region(s.Topology, "region", region); c.err() != nil {
		return nil, c.err()
	}
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.GetStatusResponse]{
		Region: region, Request: req, ReadOnly: true,
		Serve: func(ctx context.Context) (*onecabv1.GetStatusResponse, error) {
			ctx, cancel := context.WithTimeout(ctx, countPatience)
			defer cancel()
			return s.Status(ctx), nil
		},
	})
}

// Status describes the region, with its database's counts if they come before ctx ends.
func (n *Node) Status(ctx context.Context) *onecabv1.GetStatusResponse {
	res, err := n.counts(ctx)
	if err != nil {
		res = &onecabv1.GetStatusResponse{CountsUnknown: true}
	}
	res.Region, res.Version, res.Cities, res.Links, res.Nodes = n.Store.Region(), release.Version(), n.cities(), n.links(), n.Health.Nodes()
	res.Alarms = slices.Concat(health.Alarms(res.GetRegion(), res.GetNodes()), n.Mesh.Alarms(), res.GetAlarms())
	n.Metrics.Describe(res, time.Now())
	return res
}

// counts reads the part of a status that is stored.
func (n *Node) counts(ctx context.Context) (*onecabv1.GetStatusResponse, error) {
	var (
		res   onecabv1.GetStatusResponse
		reads errgroup.Group
	)
	reads.Go(func() error {
		census, err := n.Store.Census(ctx, n.Store.Tenures().OwnedBy(n.Store.Region())...)
		res.ActiveBookings, res.UnjudgedBookings = census.Matching+census.Cabs, census.Unsettled
		return err
	})
	reads.Go(func() (err error) {
		if res.DuplicateActiveTrips, err = n.Store.DuplicateTrips(ctx); err != nil {
			return err
		}
		if res.OpenConflicts, err = n.Store.OpenConflicts(ctx); err != nil {
			return err
		}
		payments, dueSince, err := n.Store.Backlog(ctx)
		if err != nil {
			return err
		}
		if res.UnsettledPayments = payments; payments > 0 {
			res.PaymentDelaySeconds = max(0, n.Store.Now().Sub(dueSince).Seconds())
		}
		res.Alarms, err = n.Store.Alarms(ctx)
		return err
	})
	return &res, reads.Wait()
}

func optionalTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
