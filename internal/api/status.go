package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/gateway"
	"github.com/onecab/onecab/internal/version"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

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
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.GetStatusResponse]{Region: region, Request: req, ReadOnly: true, Serve: s.status})
}

func (s adminService) status(ctx context.Context) (*onecabv1.GetStatusResponse, error) {
	res := &onecabv1.GetStatusResponse{Region: s.Store.Region(), Cities: s.cities(), Links: s.links(), Version: version.String()}
	s.Metrics.Describe(res, time.Now())
	census, err := s.Store.Census(ctx, s.Store.Tenures().OwnedBy(s.Store.Region())...)
	if err != nil {
		return nil, err
	}
	res.ActiveBookings, res.UnjudgedBookings = census.Matching+census.Cabs, census.Unsettled
	if res.DuplicateActiveTrips, err = s.Store.DuplicateTrips(ctx); err != nil {
		return nil, err
	}
	if res.OpenConflicts, err = s.Store.OpenConflicts(ctx); err != nil {
		return nil, err
	}
	payments, dueSince, err := s.Store.Backlog(ctx)
	if err != nil {
		return nil, err
	}
	if res.UnsettledPayments = payments; payments > 0 {
		res.PaymentDelaySeconds = max(0, time.Since(dueSince).Seconds())
	}
	res.Alarms, err = s.Alarms(ctx)
	return res, err
}

// Alarms lists what needs an operator in this region.
func (n *Node) Alarms(ctx context.Context) ([]*onecabv1.Alarm, error) {
	alarms, err := n.Store.Alarms(ctx)
	for _, a := range n.Mesh.Alarms() {
		alarms = append(alarms, &onecabv1.Alarm{Kind: a.Kind, Subject: a.Subject, Message: a.Message})
	}
	return alarms, err
}

func optionalTime(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
