package api

import (
	"context"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s bookingService) ListCities(context.Context, *onecabv1.ListCitiesRequest) (*onecabv1.ListCitiesResponse, error) {
	return &onecabv1.ListCitiesResponse{Cities: s.cities()}, nil
}

func (s bookingService) ResolveCity(_ context.Context, req *onecabv1.ResolveCityRequest) (*onecabv1.ResolveCityResponse, error) {
	var c check
	if c.point("point", req.GetPoint(), 90); c.err() != nil {
		return nil, c.err()
	}
	city, err := s.locate("point", req.GetPoint())
	if err != nil {
		return nil, err
	}
	return &onecabv1.ResolveCityResponse{Cities: []*onecabv1.City{s.city(s.Mesh.Tenures()[city.ID])}}, nil
}

func (n *Node) cities() []*onecabv1.City {
	cities := make([]*onecabv1.City, len(n.Topology.Cities))
	for i, c := range n.Topology.Cities {
		cities[i] = n.city(n.Mesh.Tenures()[c.ID])
	}
	return cities
}

// knows reports whether a city has an owner. The topology says only where new
// rides may begin: a city that it lacks may still have bookings and drivers.
func (n *Node) knows(city string) bool {
	_, known := n.Mesh.Tenures()[city]
	return known
}

// city describes a city under a tenure.
func (n *Node) city(t ledger.Tenure) *onecabv1.City {
	view := &onecabv1.City{Id: t.City, OwnerRegion: t.Owner, Epoch: int32(t.Epoch)}
	if c := n.Topology.City(t.City); c != nil {
		view.Name, view.Test, view.HomeRegion = c.Name, c.Test, c.Region
	}
	if owner := n.Topology.Region(t.Owner); owner != nil {
		view.OwnerGrpcAddress, view.OwnerHttpAddress = owner.GRPC, owner.HTTP
	}
	return view
}
