package booking

import (
	"github.com/paulmach/orb"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Location returns an API point for geometry, which puts the longitude first.
func Location(p *onecabv1.Point) orb.Point { return orb.Point{p.GetLongitude(), p.GetLatitude()} }

// Point is the inverse of Location.
func Point(p orb.Point) *onecabv1.Point {
	return &onecabv1.Point{Latitude: new(p.Lat()), Longitude: new(p.Lon())}
}
