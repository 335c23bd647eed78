package api

import (
	"context"
	"slices"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/mesh/ownership"
	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s *adminService) checkMove(city, to string) error {
	var c check
	c.city(s.cities, city)
	c.region(s.cities.topology, "toRegion", to)
	return c.err()
}

func (s *adminService) MoveCity(ctx context.Context, req *onecabv1.MoveCityRequest) (*onecabv1.MoveCityResponse, error) {
	if err := s.checkMove(req.GetCityId(), req.GetToRegion()); err != nil {
		return nil, err
	}
	before := s.cities.describe(s.cities.tenures()[req.GetCityId()])
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.MoveCityResponse]{
		City: req.GetCityId(), Request: req,
		Serve: func(ctx context.Context) (*onecabv1.MoveCityResponse, error) {
			after := s.store.Ledger.Tenures()[req.GetCityId()]
			if to := s.mesh.Peer(req.GetToRegion()); to != nil { // else the city is where it should be
				var err error
				if after, err = s.mover.HandOver(ctx, req.GetCityId(), to); err != nil {
					return nil, err
				}
			}
			return &onecabv1.MoveCityResponse{Before: before, After: s.cities.describe(after)}, nil
		},
	})
}

func (s *adminService) FailoverCity(ctx context.Context, req *onecabv1.FailoverCityRequest) (*onecabv1.FailoverCityResponse, error) {
	if err := s.checkMove(req.GetCityId(), req.GetToRegion()); err != nil {
		return nil, err
	}
	return gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.FailoverCityResponse]{
		Region: req.GetToRegion(), Request: req, ReadOnly: req.GetDryRun(),
		Serve: func(ctx context.Context) (*onecabv1.FailoverCityResponse, error) { return s.failover(ctx, req) },
	})
}

func (s *adminService) failover(ctx context.Context, req *onecabv1.FailoverCityRequest) (*onecabv1.FailoverCityResponse, error) {
	city := req.GetCityId()
	present := s.store.Ledger.Tenures()[city]
	known := ledger.Tenure{City: city, Epoch: booking.Epoch(req.GetKnownEpoch()), Owner: req.GetKnownOwnerRegion()}
	var c check
	// Only news is checked: an owner that this region knows may have left the topology.
	if known.Epoch > present.Epoch && !req.GetDryRun() {
		c.tenure(s.cities.topology, "knownOwnerRegion", "knownEpoch", known)
	}
	err := c.err()
	if err != nil {
		return nil, err
	}
	t := ownership.Takeover{Before: present, After: present}
	if req.GetDryRun() {
		t.Risk, err = s.mover.Risk(ctx, present)
	} else {
		t, err = s.mover.Failover(ctx, city, known)
	}
	if err != nil {
		return nil, err
	}
	return &onecabv1.FailoverCityResponse{
		Before: s.cities.describe(t.Before), After: s.cities.describe(t.After), Risk: s.describeRisk(t.Risk, t.Before.Owner), Fenced: t.Fenced,
	}, nil
}

func (s *adminService) describeRisk(risk ownership.Risk, ownerName string) *onecabv1.FailoverRisk {
	view := &onecabv1.FailoverRisk{
		OwnerLastHeardTime: optionalTime(risk.LastHeard),
		MissingSinceTime:   optionalTime(risk.MissingSince),
		ActiveTrips:        risk.Cabs,
		MatchingBookings:   risk.Matching,
		TargetProblem:      health.Problem(s.health.Report()),
	}
	if owner := s.mesh.Peer(ownerName); owner != nil {
		// A handover needs a commit on each side, and a connection each way.
		status := owner.Status()
		cannotCommit := func(n *onecabv1.Node) bool { return n.GetCommitProblem() != "" }
		view.OwnerProblem = health.Problem(status.Nodes...)
		view.OwnerReachable = risk.OwnerReachable && status.Calling && !slices.ContainsFunc(append(status.Nodes, s.health.Report()), cannotCommit)
	}
	return view
}

func (s *adminService) FenceCity(ctx context.Context, req *onecabv1.FenceCityRequest) (*onecabv1.FenceCityResponse, error) {
	var c check
	c.city(s.cities, req.GetCityId())
	t := ledger.Tenure{City: req.GetCityId(), Epoch: booking.Epoch(req.GetEpoch()), Owner: req.GetOwnerRegion()}
	if t.Owner == s.store.Region() {
		c.fail("ownerRegion", "must be another region: a region takes a city only by a move or a failover")
	} else {
		c.tenure(s.cities.topology, "ownerRegion", "epoch", t)
	}
	if err := c.err(); err != nil {
		return nil, err
	}
	err := s.mover.Learn(ctx, t)
	return &onecabv1.FenceCityResponse{City: s.cities.describe(s.store.Ledger.Tenures()[t.City])}, err
}

func (s *adminService) RecoverRegion(ctx context.Context, req *onecabv1.RecoverRegionRequest) (*onecabv1.RecoverRegionResponse, error) {
	if req.GetRegion() != s.store.Region() {
		var c check
		c.fail("region", "must be the answering region, %s", s.store.Region())
		return nil, c.err()
	}
	recovered, skipped, err := s.mover.Recover(ctx, req.GetSkipUnreachable())
	return &onecabv1.RecoverRegionResponse{Cities: s.cities.all(), RecoveredVersions: int32(recovered), UnreachableRegions: skipped}, err
}
