package topology

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/core/booking"
)

// Hardly a town lies beyond these latitudes. But the east of the Americas, and India, end up
// there if longitude and latitude are swapped.
const southernmost, northernmost = -56, 71.5

const nameRule = "%q must be up to 40 lower-case letters, digits and hyphens, starting with a letter"

var validName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)

func (t *Topology) checkRegions(m *config.Mistakes) {
	m.Require(len(t.Regions) > 0, "regions", "is required")
	for i, r := range t.Regions {
		at := fmt.Sprintf("regions[%d].", i)
		m.Require(validName.MatchString(r.Name), at+"name", nameRule, r.Name)
		m.Require(r.Number >= 1 && r.Number <= booking.MaxRegionNumber, at+"number", "must be 1 to %d", booking.MaxRegionNumber)
		for _, earlier := range t.Regions[:i] {
			m.Require(r.Name != earlier.Name, at+"name", "%s is listed twice", r.Name)
			m.Require(r.Number != earlier.Number, at+"number", "%s and %s share number %d", earlier.Name, r.Name, r.Number)
		}
		m.Require(config.IsAddress(r.GRPC), at+"grpc", "must be HOST:PORT, not %q", r.GRPC)
		base, err := url.Parse(r.HTTP)
		m.Require(err == nil && base.Host != "", at+"http", "must be a URL such as https://HOST:PORT")
		m.Require(config.IsAddress(r.Peer), at+"peer", "must be HOST:PORT, not %q", r.Peer)
	}
}

func (t *Topology) checkCity(m *config.Mistakes, i int) {
	c, at := &t.Cities[i], fmt.Sprintf("cities[%d].", i)
	m.Require(validName.MatchString(c.ID), at+"id", nameRule, c.ID)
	m.Require(t.City(c.ID) == c, at+"id", "%s is listed twice", c.ID)
	m.Require(t.Region(c.Region) != nil, at+"region", "%q is not among the regions", c.Region)
	m.Require(c.Boundary != "", at+"boundary", "is required")
	m.Require(min(c.Limits.Offer, c.Limits.Matching, c.Limits.PickupSilence, c.Limits.TripSilence) >= 0, at+"limits", "must not be negative")
	m.Require(c.SearchRadiusMeters >= 0, at+"search_radius_meters", "must not be negative")
}

// loadBoundary reads the city's GeoJSON, and checks its place and that it overlaps no other
// city.
func (c *City) loadBoundary(others []City) (err error) {
	if c.shape, err = boundary.Parse(c.GeoJSON); err != nil {
		return err
	}
	if err := c.checkPlace(); err != nil {
		return err
	}
	var overlaps []string
	for _, other := range others {
		if other.shape == nil {
			continue
		}
		if p, found := c.shape.Overlap(other.shape); found {
			overlaps = append(overlaps, fmt.Sprintf("%s at latitude %.5f, longitude %.5f", other.ID, p.Lat(), p.Lon()))
		}
	}
	if len(overlaps) > 0 {
		return fmt.Errorf("%s overlaps %s", c.ID, strings.Join(overlaps, ", and "))
	}
	return nil
}

// checkPlace finds swapped coordinates that are still in range. It looks at the
// boundary's box, since a centre may lie in a river that the outline leaves out.
func (c *City) checkPlace() error {
	const order = "GeoJSON puts longitude first"
	box := c.shape.Bound()
	switch middle := box.Center(); {
	case c.Centre == nil && (middle.Lat() < southernmost || middle.Lat() > northernmost):
		return fmt.Errorf("it lies at latitude %.1f, so latitude and longitude look swapped: %s; if it is right, give the city a centre", middle.Lat(), order)
	case c.Centre == nil || box.Contains(orb.Point{c.Centre.Longitude, c.Centre.Latitude}):
		return nil
	case box.Contains(orb.Point{c.Centre.Latitude, c.Centre.Longitude}):
		return errors.New("latitude and longitude are swapped, here or in the city's centre: " + order)
	default:
		return fmt.Errorf("it lies around latitude %.3f, longitude %.3f, away from the city's centre", middle.Lat(), middle.Lon())
	}
}
