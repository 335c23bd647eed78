package sandbox

import "time"

// Traffic counts an endpoint's requests.
type Traffic struct {
	Admitted int
	Refused  int // by Options.CallsPerSecond

	second   int64
	inSecond int
}

// Traffic returns an endpoint's counts so far.
func (s *Sandbox) Traffic(op Op) Traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.traffic[op]
}

// rateLimit counts a request, and reports whether the rate limit lets it in.
func (s *Sandbox) rateLimit(op Op) (now time.Time, allowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, t := s.now(), s.traffic[op]
	if t.second != now.Unix() {
		t.second, t.inSecond = now.Unix(), 0
	}
	if allowed = s.options.CallsPerSecond == 0 || t.inSecond < s.options.CallsPerSecond; allowed {
		t.Admitted++
		t.inSecond++
	} else {
		t.Refused++
	}
	s.traffic[op] = t
	return now, allowed
}
