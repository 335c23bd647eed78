package api

import (
	"context"

	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/gateway"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	mapDrivers = 1000
	mapRides   = 200
)

func (s *adminService) GetCityMap(ctx context.Context, req *onecabv1.GetCityMapRequest) (*onecabv1.GetCityMapResponse, error) {
	var c check
	if c.city(s.cities, req.GetCityId()); c.err() != nil {
		return nil, c.err()
	}
	city := req.GetCityId()
	res, err := gateway.Call(ctx, s.gateway, gateway.Route[onecabv1.GetCityMapResponse]{
		City: city, Request: &onecabv1.GetCityMapRequest{CityId: city, WithoutOutline: true}, ReadOnly: true,
		Serve:    func(ctx context.Context) (*onecabv1.GetCityMapResponse, error) { return s.cityMap(ctx, city, false) },
		FromCopy: func(ctx context.Context) (*onecabv1.GetCityMapResponse, error) { return s.cityMap(ctx, city, true) },
	})
	if drawn := s.cities.topology.City(city); err == nil && drawn != nil && !req.GetWithoutOutline() {
		res.OutlineGeojson = string(boundary.InUTF8(drawn.GeoJSON))
	}
	return res, err
}

func (s *adminService) cityMap(ctx context.Context, city string, stale bool) (*onecabv1.GetCityMapResponse, error) {
	done, err := beginRead(ctx, s.reads, mapRides+mapDrivers)
	if err != nil {
		return nil, err
	}
	defer done()
	res := &onecabv1.GetCityMapResponse{Stale: stale}
	rides, err := s.store.Bookings.List(ctx, store.Filter{City: city, Scope: store.Active}, mapRides)
	for _, e := range rides {
		res.Bookings = append(res.Bookings, e.Booking.View())
	}
	if err != nil || stale {
		return res, err
	}
	drivers, sightings, err := s.fleet.Sample(ctx, city, mapDrivers)
	if err != nil {
		return nil, err
	}
	states, err := s.store.Bookings.Drivers(ctx, drivers...)
	for i, state := range states {
		res.Drivers = append(res.Drivers, &onecabv1.GetCityMapResponse_Driver{Id: drivers[i], Location: booking.Point(sightings[i].Point), Busy: state.Busy()})
	}
	return res, err
}
