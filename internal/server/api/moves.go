package api

import (
	"context"
	"slices"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s adminService) checkMove(city, to string) error {
	var c check
	c.city(s.Node, city)
	c.region(s.Topology, "toRegion", to)
	return c.err()
}

func (s adminService) MoveCity(ctx context.Context, req *onecabv1.MoveCityRequest) (*onecabv1.MoveCityResponse, error) {
	if err := s.checkMove(req.GetCityId(), req.GetToRegion()); err != nil {
		return nil, err
	}
	before := s.city(s.Mesh.Tenures()[req.GetCityId()])
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.MoveCityResponse]{
		City: req.GetCityId(), Request: req,
		Serve: func(ctx context.Context) (*onecabv1.MoveCityResponse, error) {
			after := s.Store.Tenures()[req.GetCityId()]
			if to := s.Mesh.Peer(req.GetToRegion()); to != nil { // else the city is where it should be
				var err error
				if after, err = s.Mover.HandOver(ctx, req.GetCityId(), to); err != nil {
					return nil, err
				}
			}
			return &onecabv1.MoveCityResponse{Before: before, After: s.city(after)}, nil
		},
	})
}

func (s adminService) FailoverCity(ctx context.Context, req *onecabv1.FailoverCityRequest) (*onecabv1.FailoverCityResponse, error) {
	if err := s.checkMove(req.GetCityId(), req.GetToRegion()); err != nil {
		return nil, err
	}
	return gateway.Call(ctx, s.Gateway, gateway.Route[onecabv1.FailoverCityResponse]{
		Region: req.GetToRegion(), Request: req, ReadOnly: req.GetDryRun(),
		Serve: func(ctx context.Context) (*onecabv1.FailoverCityResponse, error) { return s.failover(ctx, req) },
	})
}

func (s adminService) failover(ctx context.Context, req *onecabv1.FailoverCityRequest) (*onecabv1.FailoverCityResponse, error) {
	if !req.GetDryRun() {
		s.Mover.Gather(ctx)
	}
	before := s.Store.Tenures()[req.GetCityId()]
	risk, err := s.Mover.Risk(ctx, before)
	if err != nil {
		return nil, err
	}
	after := before
	if !req.GetDryRun() {
		if after, err = s.Mover.Take(ctx, req.GetCityId()); err != nil {
			return nil, err
		}
	}
	view := &onecabv1.FailoverRisk{
		OwnerLastHeardTime: optionalTime(risk.LastHeard),
		MissingSinceTime:   optionalTime(risk.MissingSince),
		ActiveTrips:        risk.Cabs,
		MatchingBookings:   risk.Matching,
		TargetProblem:      health.Problem(s.Health.Report()),
	}
	if owner := s.Mesh.Peer(before.Owner); owner != nil {
		// A handover needs a commit on each side, and a connection each way.
		status := owner.Status()
		cannotCommit := func(n *onecabv1.Node) bool { return n.GetCommitProblem() != "" }
		view.OwnerProblem = health.Problem(status.Nodes...)
		view.OwnerReachable = risk.OwnerReachable && status.Calling && !slices.ContainsFunc(append(status.Nodes, s.Health.Report()), cannotCommit)
	}
	return &onecabv1.FailoverCityResponse{Before: s.city(before), After: s.city(after), Risk: view}, nil
}

func (s adminService) FenceCity(ctx context.Context, req *onecabv1.FenceCityRequest) (*onecabv1.FenceCityResponse, error) {
	var c check
	c.city(s.Node, req.GetCityId())
	c.region(s.Topology, "ownerRegion", req.GetOwnerRegion())
	t := ledger.Tenure{City: req.GetCityId(), Epoch: booking.Epoch(req.GetEpoch()), Owner: req.GetOwnerRegion()}
	if former := s.Store.Tenures()[t.City].Owner; former != t.Owner {
		t.TakenFrom = former
	}
	switch owner := s.Topology.Region(t.Owner); {
	case t.Owner == s.Store.Region():
		c.fail("ownerRegion", "must be another region: a region takes a city only by a move or a failover")
	case owner != nil && t.Epoch.RegionNumber() != owner.Number:
		c.fail("epoch", "is not one of %s, whose epochs end in %02d", owner.Name, owner.Number)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	err := s.Mesh.Learn(ctx, t)
	return &onecabv1.FenceCityResponse{City: s.city(s.Store.Tenures()[t.City])}, err
}

func (s adminService) RecoverRegion(ctx context.Context, req *onecabv1.RecoverRegionRequest) (*onecabv1.RecoverRegionResponse, error) {
	if req.GetRegion() != s.Store.Region() {
		var c check
		c.fail("region", "must be the answering region, %s", s.Store.Region())
		return nil, c.err()
	}
	recovered, skipped, err := s.Mover.Recover(ctx, req.GetSkipUnreachable())
	return &onecabv1.RecoverRegionResponse{Cities: s.cities(), RecoveredVersions: int32(recovered), UnreachableRegions: skipped}, err
}
