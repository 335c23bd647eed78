// Package place converts between the API's points and orb's, which put the
// longitude first.
package place

import (
	"github.com/paulmach/orb"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// FromAPI returns a point for geometry.
func FromAPI(p *onecabv1.Point) orb.Point { return orb.Point{p.GetLongitude(), p.GetLatitude()} }

// ToAPI is its inverse.
func ToAPI(p orb.Point) *onecabv1.Point {
	return &onecabv1.Point{Latitude: new(p.Lat()), Longitude: new(p.Lon())}
}
