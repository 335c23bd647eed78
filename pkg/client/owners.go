package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	ownersMaxAge = time.Second
	askTimeout   = 2 * time.Second
)

// owners holds each region's latest answer to who owns each city. All of a client's watches
// share it, so more watches make no more calls.
type owners struct {
	refreshing sync.Mutex
	refreshed  time.Time

	mu     sync.Mutex
	cities map[string]map[string]*onecabv1.City // by city, and then by the address that said so
}

// refreshOwners asks every region that the client knows, unless that was just done.
func (r *router) refreshOwners() {
	s := &r.owners
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	if time.Since(s.refreshed) < ownersMaxAge {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	r.mu.Lock()
	conns := maps.Clone(r.conns)
	r.mu.Unlock()
	var asking sync.WaitGroup
	for address, conn := range conns {
		asking.Go(func() {
			res, _ := onecabv1.NewBookingServiceClient(conn).ListCities(ctx, &onecabv1.ListCitiesRequest{}) // on failure, its previous answer is kept
			s.note(address, res.GetCities())
		})
	}
	asking.Wait()
	s.refreshed = time.Now()
}

func (s *owners) note(address string, cities []*onecabv1.City) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cities == nil {
		s.cities = map[string]map[string]*onecabv1.City{}
	}
	for _, c := range cities {
		if s.cities[c.GetId()] == nil {
			s.cities[c.GetId()] = map[string]*onecabv1.City{}
		}
		s.cities[c.GetId()][address] = c
	}
}

// behind reports whether the region at an address knows a city only under a lower epoch.
func (s *owners) behind(address, city string, epoch int32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	said := s.cities[city][address]
	return said != nil && said.GetEpoch() < epoch
}

// latest returns a city's highest epoch and the addresses that know it, its owner's first.
func (s *owners) latest(city string) (epoch int32, addresses []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var owner string
	for _, said := range s.cities[city] {
		if said.GetEpoch() > epoch {
			epoch, owner = said.GetEpoch(), said.GetOwnerGrpcAddress()
		}
	}
	if owner != "" {
		addresses = append(addresses, owner)
	}
	for address, said := range s.cities[city] {
		if said.GetEpoch() == epoch && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return epoch, addresses
}
