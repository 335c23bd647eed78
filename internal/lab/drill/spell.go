package drill

import "time"

// calm is how long traffic goes on after a heal, to show what was restored.
const calm = 3 * time.Second

// A spell is the cluster's latest time of trouble. It takes a calm to end one.
type spell struct{ began, lastSeen time.Duration }

// troubled extends the spell to now, or begins the next.
func (s *spell) troubled(now time.Duration) {
	if s.over(now) {
		s.began = now
	}
	s.lastSeen = now
}

func (s *spell) over(now time.Duration) bool { return now > s.lastSeen+calm }

// outlasts reports whether the spell is still on when one of some length would be over.
func (s *spell) outlasts(length, now time.Duration) bool {
	return !s.over(now) && now > s.began+length+calm
}
