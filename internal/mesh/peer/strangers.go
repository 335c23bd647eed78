package peer

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	strangerMemory = time.Minute
	maxStrangers   = 100
)

// strangers records when each region that the topology does not name last called.
type strangers struct {
	mu      sync.Mutex
	refused map[string]time.Time
}

// Refused notes a call from a region that the topology does not name as a peer.
func (m *Mesh) Refused(name string) { m.strangers.add(name, m.scheduler.Now()) }

// Strangers returns the regions that were refused in the last minute, in order.
func (m *Mesh) Strangers() []string { return m.strangers.list(m.scheduler.Now()) }

func (s *strangers) add(name string, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refused == nil {
		s.refused = map[string]time.Time{}
	}
	s.forget(now)
	if _, known := s.refused[name]; known || len(s.refused) < maxStrangers {
		s.refused[name] = now
	}
}

func (s *strangers) list(now time.Time) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forget(now)
	return slices.Sorted(maps.Keys(s.refused))
}

func (s *strangers) forget(now time.Time) {
	maps.DeleteFunc(s.refused, func(_ string, at time.Time) bool { return now.Sub(at) > strangerMemory })
}
