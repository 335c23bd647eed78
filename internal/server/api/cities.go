package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func (s *bookingService) ListCities(context.Context, *onecabv1.ListCitiesRequest) (*onecabv1.ListCitiesResponse, error) {
	return &onecabv1.ListCitiesResponse{Cities: s.cities.all()}, nil
}

func (s *bookingService) ResolveCity(_ context.Context, req *onecabv1.ResolveCityRequest) (*onecabv1.ResolveCityResponse, error) {
	var c check
	if c.point("point", req.GetPoint(), 90); c.err() != nil {
		return nil, c.err()
	}
	city, err := s.cities.locate("point", req.GetPoint())
	if err != nil {
		return nil, err
	}
	return &onecabv1.ResolveCityResponse{Cities: []*onecabv1.City{s.cities.describe(s.cities.tenures()[city.ID])}}, nil
}

// directory knows the cities and regions, and which region owns which city.
type directory struct {
	region   string // the node's own
	topology *topology.Topology
	tenures  func() ledger.Tenures
}

// all describes the cities of the topology.
func (d *directory) all() []*onecabv1.City {
	cities := make([]*onecabv1.City, len(d.topology.Cities))
	for i, c := range d.topology.Cities {
		cities[i] = d.describe(d.tenures()[c.ID])
	}
	return cities
}

// knows reports whether a city has an owner. The topology says only where new
// rides may begin: a city that it lacks may still have bookings and drivers.
func (d *directory) knows(city string) bool {
	_, known := d.tenures()[city]
	return known
}

// describe returns a city as the API shows it, under a tenure.
func (d *directory) describe(t ledger.Tenure) *onecabv1.City {
	view := &onecabv1.City{Id: t.City, OwnerRegion: t.Owner, Epoch: int32(t.Epoch)}
	if c := d.topology.City(t.City); c != nil {
		view.Name, view.Test, view.HomeRegion = c.Name, c.Test, c.Region
	}
	if owner := d.topology.Region(t.Owner); owner != nil {
		view.OwnerGrpcAddress, view.OwnerHttpAddress = owner.GRPC, owner.HTTP
	}
	return view
}

// writersOf lists the other regions that write a city's bookings, or any.
func (d *directory) writersOf(city string) (regions []string) {
	tenures := d.tenures()
	if city != "" {
		regions = append(regions, tenures[city].Owner)
	} else {
		for _, r := range d.topology.Regions {
			regions = append(regions, r.Name)
		}
		for _, c := range d.topology.Cities { // whose owner may have left the topology
			regions = append(regions, tenures[c.ID].Owner)
		}
	}
	slices.Sort(regions)
	return slices.DeleteFunc(slices.Compact(regions), func(region string) bool { return region == d.region })
}

func (d *directory) locate(field string, p *onecabv1.Point) (*topology.City, error) {
	if city := d.topology.Locate(booking.Location(p)); city != nil {
		return city, nil
	}
	message := fmt.Sprintf("the %s is in no city", field)
	if city := d.topology.Locate(orb.Point{p.GetLatitude(), p.GetLongitude()}); city != nil {
		message += ", but would be in " + city.ID + " with its latitude and longitude swapped"
	}
	return nil, apierror.New(apierror.OutsideServiceArea, message)
}

// owns reports whether this region owns a city.
func (d *directory) owns(city string) bool { return d.tenures()[city].Owner == d.region }
