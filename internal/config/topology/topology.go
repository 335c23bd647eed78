// Package topology describes a deployment: its regions, and its cities with
// their boundaries.
package topology

import (
	"fmt"
	"slices"

	"github.com/paulmach/orb"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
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
	ID       string  `mapstructure:"id"`
	Name     string  `mapstructure:"name"`
	Region   string  `mapstructure:"region"`
	Boundary string  `mapstructure:"boundary"`
	Centre   *Centre `mapstructure:"centre" yaml:"centre,omitempty"`
	Test     bool    `mapstructure:"test"`
	// Those of these that are set replace the node's settings.
	Limits             booking.Limits `mapstructure:"limits" yaml:"limits,omitempty"`
	SearchRadiusMeters float64        `mapstructure:"search_radius_meters" yaml:"search_radius_meters,omitempty"`

	GeoJSON []byte `mapstructure:"-" yaml:"-"`
	shape   *boundary.Boundary
}

// Centre is any place in a city. Its names leave no doubt which number is which.
type Centre struct {
	Latitude  float64 `mapstructure:"latitude"`
	Longitude float64 `mapstructure:"longitude"`
}

// Load reads a topology and its boundaries. An empty path means the default. Its
// error is config.Mistakes, beside which it returns as much as it could read.
func Load(path string) (*Topology, error) {
	if path == "" {
		return Read(regions.Topology, regions.Files.ReadFile)
	}
	return Read(path, ReadFile)
}

// ReadFile reads a topology or a boundary, and stops at the size of the largest.
func ReadFile(path string) ([]byte, error) { return config.ReadFile(path, boundary.MaxBytes) }

// Read is Load for files that come from elsewhere.
func Read(path string, read func(string) ([]byte, error)) (*Topology, error) {
	var (
		t Topology
		m config.Mistakes
	)
	yaml, err := read(path)
	if err == nil {
		err = config.Decode(yaml, &t)
	}
	if m.Note("", err); m.Unreadable() {
		return &t, m.In(path)
	}
	t.checkRegions(&m)
	for i := range t.Cities {
		t.checkCity(&m, i)
		c := &t.Cities[i]
		if c.GeoJSON, err = read(config.Beside(path, c.Boundary)); err == nil {
			err = c.loadBoundary(t.Cities[:i])
		}
		m.Require(err == nil, fmt.Sprintf("cities[%d].boundary", i), "%s: %v", c.Boundary, err)
	}
	return &t, m.In(path)
}

// Region returns the region with a name, or nil.
func (t *Topology) Region(name string) *Region {
	return find(t.Regions, func(r *Region) bool { return r.Name == name })
}

// RegionNames lists the regions.
func (t *Topology) RegionNames() (names []string) {
	for _, r := range t.Regions {
		names = append(names, r.Name)
	}
	return names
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
