package api

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/link"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

type adminService struct {
	onecabv1.UnimplementedAdminServiceServer
	*Node
}

func (s adminService) GetStatus(ctx context.Context, _ *onecabv1.GetStatusRequest) (res *onecabv1.GetStatusResponse, err error) {
	res = &onecabv1.GetStatusResponse{Region: s.Store.Region(), Cities: s.cities()}
	for _, p := range s.Mesh.Peers {
		status := p.Status()
		l := &onecabv1.Link{Peer: p.Name, Reachable: status.Reachable, LagSeconds: status.Lag.Seconds(), LastHeardTime: optionalTime(status.LastHeard)}
		if end, cut := s.Cuts.End(p.Name); cut {
			l.CutEndTime = timestamppb.New(end)
		}
		res.Links = append(res.Links, l)
	}
	census, err := s.Store.Census(ctx, s.Store.Tenures().OwnedBy(s.Store.Region())...)
	if err != nil {
		return nil, err
	}
	res.ActiveBookings, res.UnjudgedBookings = census.Matching+census.Cabs, census.Unsettled
	if res.DuplicateActiveTrips, err = s.Store.DuplicateTrips(ctx); err != nil {
		return nil, err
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

func (s adminService) CutLink(ctx context.Context, req *onecabv1.CutLinkRequest) (*onecabv1.CutLinkResponse, error) {
	var c check
	d := req.GetDuration().AsDuration()
	if d <= 0 || d > link.MaxCut {
		c.fail("duration", "must be more than 0 and at most %v, not %v", link.MaxCut, d)
	}
	return &onecabv1.CutLinkResponse{EndTime: timestamppb.New(time.Now().Add(d))}, s.cut(ctx, &c, req.GetPeer(), d)
}

func (s adminService) RestoreLink(ctx context.Context, req *onecabv1.RestoreLinkRequest) (*onecabv1.RestoreLinkResponse, error) {
	return &onecabv1.RestoreLinkResponse{}, s.cut(ctx, &check{}, req.GetPeer(), 0)
}

func (s adminService) cut(ctx context.Context, c *check, peer string, d time.Duration) error {
	if s.Mesh.Peer(peer) == nil {
		c.fail("peer", "names no peer of %s: %.48q", s.Store.Region(), peer)
	}
	if err := c.err(); err != nil {
		return err
	}
	if err := s.Store.CutLink(ctx, peer, d); err != nil {
		return err
	}
	return s.Cuts.Refresh(ctx)
}
