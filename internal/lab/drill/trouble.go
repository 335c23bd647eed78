package drill

import "time"

// calmTime is how long traffic goes on after a heal, to show what was restored.
const calmTime = 3 * time.Second

// A troublePeriod is the latest time in which the cluster was unhealthy. It ends only after
// calmTime without trouble, so a cluster that flaps has one long period.
type troublePeriod struct{ began, lastSeen time.Duration }

// extend notes trouble now. That begins a new period if the last one is over.
func (s *troublePeriod) extend(now time.Duration) {
	if s.over(now) {
		s.began = now
	}
	s.lastSeen = now
}

func (s *troublePeriod) over(now time.Duration) bool { return now > s.lastSeen+calmTime }

// outlasts reports whether the period is still on when one of some length would be over.
func (s *troublePeriod) outlasts(length, now time.Duration) bool {
	return !s.over(now) && now > s.began+length+calmTime
}
