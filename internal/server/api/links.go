package api

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s *adminService) links() (links []*onecabv1.Link) {
	for _, p := range s.mesh.Peers {
		status := p.Status()
		l := &onecabv1.Link{Peer: p.Name, Reachable: status.Reachable, LagSeconds: status.Lag.Seconds(), LastHeardTime: optionalTime(status.LastHeard)}
		if l.Problem = health.Problem(status.Nodes...); status.Report.GetTime() != 0 {
			l.ClockOffsetSeconds = new(status.ClockAhead.Round(time.Millisecond).Seconds())
		}
		if cut, ok := s.cuts.To(p.Name); ok {
			l.CutEndTime, l.Fault = timestamppb.New(s.store.Now().Add(time.Until(cut.End))), cut.Fault
		}
		links = append(links, l)
	}
	return links
}

// checkLink returns the region at the near end of a link.
func (s *adminService) checkLink(c *check, region, peer string) string {
	region = cmp.Or(region, s.store.Region())
	c.region(s.cities.topology, "region", region)
	if c.region(s.cities.topology, "peer", peer); peer == region {
		c.fail("peer", "must be another region than %s", region)
	}
	return region
}

func (s *adminService) CutLink(ctx context.Context, req *onecabv1.CutLinkRequest) (*onecabv1.CutLinkResponse, error) {
	var c check
	region, d := s.checkLink(&c, req.GetRegion(), req.GetPeer()), req.GetDuration().AsDuration()
	if d <= 0 || d > link.MaxCut {
		c.fail("duration", "must be more than 0 and at most %v, not %v", link.MaxCut, d)
	}
	cut := link.Cut{Fault: cmp.Or(req.GetFault(), onecabv1.LinkFault_LINK_FAULT_DROP), Delay: req.GetDelay().AsDuration()}
	switch delays := cut.Fault == onecabv1.LinkFault_LINK_FAULT_DELAY; {
	case onecabv1.LinkFault_name[int32(cut.Fault)] == "":
		c.fail("fault", "is not a known fault")
	case delays && (cut.Delay <= 0 || cut.Delay > link.MaxDelay):
		c.fail("delay", "must be more than 0 and at most %v, not %v", link.MaxDelay, cut.Delay)
	case !delays && cut.Delay != 0:
		c.fail("delay", "goes only with %s", onecabv1.LinkFault_LINK_FAULT_DELAY)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.CutLinkResponse]{
		Region: region, Request: req,
		Serve: func(ctx context.Context) (*onecabv1.CutLinkResponse, error) {
			cut.End = time.Now().Add(d)
			return &onecabv1.CutLinkResponse{EndTime: timestamppb.New(s.store.Now().Add(d))}, s.cut(ctx, req.GetPeer(), cut)
		},
	})
}

func (s *adminService) RestoreLink(ctx context.Context, req *onecabv1.RestoreLinkRequest) (*onecabv1.RestoreLinkResponse, error) {
	var c check
	region := s.checkLink(&c, req.GetRegion(), req.GetPeer())
	if err := c.err(); err != nil {
		return nil, err
	}
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.RestoreLinkResponse]{
		Region: region, Request: req,
		Serve: func(ctx context.Context) (*onecabv1.RestoreLinkResponse, error) {
			return &onecabv1.RestoreLinkResponse{}, s.cut(ctx, req.GetPeer(), link.Cut{})
		},
	})
}

func (s *adminService) cut(ctx context.Context, peer string, cut link.Cut) error {
	if err := s.store.Links.Cut(ctx, peer, cut); err != nil {
		return err
	}
	return s.cuts.Refresh(ctx)
}
