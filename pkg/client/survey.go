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
	surveyEvery   = time.Second
	surveyTimeout = 2 * time.Second
)

// survey is who each region last said owns each city. All of a client's watches
// share it, so their number adds no calls.
type survey struct {
	taking sync.Mutex
	taken  time.Time

	mu     sync.Mutex
	cities map[string]map[string]*onecabv1.City // by city, and then by the address that said so
}

// refreshSurvey asks every region that the client knows, unless that was just done.
func (r *router) refreshSurvey() {
	s := &r.survey
	s.taking.Lock()
	defer s.taking.Unlock()
	if time.Since(s.taken) < surveyEvery {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
	defer cancel()
	r.mu.Lock()
	conns := maps.Clone(r.conns)
	r.mu.Unlock()
	var asking sync.WaitGroup
	for address, conn := range conns {
		asking.Go(func() {
			res, _ := onecabv1.NewBookingServiceClient(conn).ListCities(ctx, &onecabv1.ListCitiesRequest{}) // its last word stands
			s.note(address, res.GetCities())
		})
	}
	asking.Wait()
	s.taken = time.Now()
}

func (s *survey) note(address string, cities []*onecabv1.City) {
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
func (s *survey) behind(address, city string, epoch int32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	said := s.cities[city][address]
	return said != nil && said.GetEpoch() < epoch
}

// latest returns a city's highest epoch and the addresses that know it, its owner's first.
func (s *survey) latest(city string) (epoch int32, addresses []string) {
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
