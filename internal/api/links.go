package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/gateway"
	"github.com/onecab/onecab/internal/link"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (n *Node) links() (links []*onecabv1.Link) {
	for _, p := range n.Mesh.Peers {
		status := p.Status()
		l := &onecabv1.Link{Peer: p.Name, Reachable: status.Reachable, LagSeconds: status.Lag.Seconds(), LastHeardTime: optionalTime(status.LastHeard)}
		if end, cut := n.Cuts.End(p.Name); cut {
			l.CutEndTime, l.Fault = timestamppb.New(end), onecabv1.LinkFault_LINK_FAULT_DROP
		}
		links = append(links, l)
	}
	return links
}

// checkLink returns the region at the near end of a link.
func (s adminService) checkLink(c *check, region, peer string) string {
	region = cmp.Or(region, s.Store.Region())
	c.region(s.Topology, "region", region)
	if c.region(s.Topology, "peer", peer); peer == region {
		c.fail("peer", "must be another region than %s", region)
	}
	return region
}

func (s adminService) CutLink(ctx context.Context, req *onecabv1.CutLinkRequest) (*onecabv1.CutLinkResponse, error) {
	var c check
	region, d := s.checkLink(&c, req.GetRegion(), req.GetPeer()), req.GetDuration().AsDuration()
	if d <= 0 || d > link.MaxCut {
		c.fail("duration", "must be more than 0 and at most %v, not %v", link.MaxCut, d)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.CutLinkResponse]{
		Region: region, Request: req,
		Serve: func(ctx context.Context) (*onecabv1.CutLinkResponse, error) {
			return &onecabv1.CutLinkResponse{EndTime: timestamppb.New(time.Now().Add(d))}, s.cut(ctx, req.GetPeer(), d)
		},
	})
}

func (s adminService) RestoreLink(ctx context.Context, req *onecabv1.RestoreLinkRequest) (*onecabv1.RestoreLinkResponse, error) {
	var c check
	region := s.checkLink(&c, req.GetRegion(), req.GetPeer())
	if err := c.err(); err != nil {
		return nil, err
	}
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.RestoreLinkResponse]{
		Region: region, Request: req,
		Serve: func(ctx context.Context) (*onecabv1.RestoreLinkResponse, error) {
			return &onecabv1.RestoreLinkResponse{}, s.cut(ctx, req.GetPeer(), 0)
		},
	})
}

func (s adminService) cut(ctx context.Context, peer string, d time.Duration) error {
	if err := s.Store.CutLink(ctx, peer, d); err != nil {
		return err
	}
	return s.Cuts.Refresh(ctx)
}
