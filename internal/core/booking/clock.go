package booking

import (
	"slices"
	"time"
)

// Shifted returns b as it reads on a clock that is ahead of its writer's by the given
// duration. It is still the same version, and not for storing.
func (b *Booking) Shifted(ahead time.Duration) *Booking {
	if ahead == 0 || b.State != Matching {
		return b
	}
	n := *b
	n.MatchBy = b.MatchBy.Add(ahead)
	if _, ok := b.StandingOffer(); ok {
		n.Turns = slices.Clone(b.Turns)
		n.Turns[len(n.Turns)-1].Time = b.last().Time.Add(ahead)
	}
	return &n
}

// Retime moves b's deadlines to the clock of a new owner. That clock is ahead of the writer's
// by ahead, and since is when the owner got the city. A ride keeps the time that it had left,
// even if that is none.
func (b *Booking) Retime(s Stamp, ahead time.Duration, since time.Time) *Booking {
	switch changed := b.Change.Time.Add(ahead); {
	case b.State == Matching:
		return b.Shifted(ahead).next(ChangeRetimed, s)
	case b.IsCab() && Latest(changed, b.Change.Time).After(since):
		// Silence counts from the last change, if that came after the city moved.
		s.Time = earliest(s.Time, changed)
		return b.next(ChangeRetimed, s)
	default:
		return b
	}
}
