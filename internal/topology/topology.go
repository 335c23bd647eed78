// Package topology describes a deployment: its regions, and its cities with
// their boundaries.
package topology

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/boundary"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/regions"
)

// Topology is the same on every node.
type Topology struct {
	Regions []Region `mapstructure:"regions"`
	Cities  []City   `mapstructure:"cities"`
}

// Region is one PostgreSQL, one Redis and the nodes on them.
type Region struct {
	Name   string `mapstructure:"name"`
	Number int32  `mapstructure:"number"`
	GRPC   string `mapstructure:"grpc"`
	HTTP   string `mapstructure:"http"`
	Peer   string `mapstructure:"peer"`
}

// City is a boundary with a first owner.
type City struct {
	ID       string `mapstructure:"id"`
	Name     string `mapstructure:"name"`
	Region   string `mapstructure:"region"`
	Boundary string `mapstructure:"boundary"`
	Test     bool   `mapstructure:"test"`
	// Those of these that are set replace the node's settings.
	Limits             booking.Limits `mapstructure:"limits" yaml:"limits,omitempty"`
	SearchRadiusMeters float64        `mapstructure:"search_radius_meters" yaml:"search_radius_meters,omitempty"`

	GeoJSON []byte `mapstructure:"-" yaml:"-"`
	shape   *boundary.Boundary
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`)

// Load reads a topology and its boundaries. An empty path means the default.
func Load(path string) (*Topology, error) {
	read := os.ReadFile
	if path == "" {
		path, read = regions.Topology, regions.Files.ReadFile
	}
	yaml, err := read(path)
	if err != nil {
		return nil, err
	}
	var t Topology
	if err := config.Decode(yaml, &t); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	m := t.check()
	for i := range t.Cities {
		c := &t.Cities[i]
		if c.GeoJSON, err = read(config.Beside(path, c.Boundary)); err == nil {
			c.shape, err = boundary.Parse(c.GeoJSON)
		}
		m.Require(err == nil, "city %q: boundary %q: %w", c.ID, c.Boundary, err)
	}
	if len(m) > 0 {
		return nil, fmt.Errorf("%s: %w", path, errors.Join(m...))
	}
	return &t, nil
}

func (t *Topology) check() (m config.Mistakes) {
	const nameRule = "must be up to 40 lower-case letters, digits and hyphens, starting with a letter"
	m.Require(len(t.Regions) > 0, "there are no regions")
	for i, r := range t.Regions {
		m.Require(validName.MatchString(r.Name), "region name %q %s", r.Name, nameRule)
		m.Require(r.Number >= 1 && r.Number <= booking.MaxRegionNumber, "region %q: number must be 1 to %d", r.Name, booking.MaxRegionNumber)
		for _, earlier := range t.Regions[:i] {
			m.Require(r.Name != earlier.Name, "region %q is listed twice", r.Name)
			m.Require(r.Number != earlier.Number, "regions %q and %q share number %d", earlier.Name, r.Name, r.Number)
		}
		_, _, grpcErr := net.SplitHostPort(r.GRPC)
		_, _, peerErr := net.SplitHostPort(r.Peer)
		m.Require(grpcErr == nil && peerErr == nil, "region %q: grpc and peer must be HOST:PORT", r.Name)
		base, err := url.Parse(r.HTTP)
		m.Require(err == nil && base.Host != "", "region %q: http must be a URL such as http://HOST:PORT", r.Name)
	}
	for i, c := range t.Cities {
		m.Require(validName.MatchString(c.ID), "city ID %q %s", c.ID, nameRule)
		m.Require(t.City(c.ID) == &t.Cities[i], "city %q is listed twice", c.ID)
		m.Require(min(c.Limits.Offer, c.Limits.Matching, c.Limits.PickupSilence, c.Limits.TripSilence) >= 0 && c.SearchRadiusMeters >= 0,
			"city %q: limits and search_radius_meters must not be negative", c.ID)
		m.Require(t.Region(c.Region) != nil, "city %q: region %q is not listed", c.ID, c.Region)
	}
	return m
}

// Region returns the region with a name, or nil.
func (t *Topology) Region(name string) *Region {
	return find(t.Regions, func(r *Region) bool { return r.Name == name })
}

// City returns the city with an ID, or nil.
func (t *Topology) City(id string) *City {
	return find(t.Cities, func(c *City) bool { return c.ID == id })
}

// Locate returns the first city that contains a point, or nil.
func (t *Topology) Locate(p orb.Point) *City {
	return find(t.Cities, func(c *City) bool { return c.shape.Contains(p) })
}

func find[T any](items []T, match func(*T) bool) *T {
	for i := range items {
		if match(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// Digest sums up what all regions must agree on about a city.
func (c *City) Digest() string { return c.Region + " " + c.shape.Digest() }

// FirstTenures returns the tenure that each city starts with.
func (t *Topology) FirstTenures() []ledger.Tenure {
	tenures := make([]ledger.Tenure, len(t.Cities))
	for i, c := range t.Cities {
		tenures[i] = ledger.Tenure{City: c.ID, Owner: c.Region, Epoch: booking.Epoch(0).Next(t.Region(c.Region).Number)}
	}
	return tenures
}

// First returns a copy with only the first n regions and their cities.
func (t *Topology) First(n int) *Topology {
	first := &Topology{Regions: slices.Clone(t.Regions[:n])}
	first.Cities = slices.DeleteFunc(slices.Clone(t.Cities), func(c City) bool { return first.Region(c.Region) == nil })
	return first
}
