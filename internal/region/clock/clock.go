// Package clock gives all the nodes of a region one time: their database's. A node
// counts on from its last reading, so its machine's own clock decides nothing.
//
// The region's time never jumps. When the database's clock steps, the nodes share a
// correction that hides the step and then wears off slowly.
package clock

import (
	"sync/atomic"
	"time"
)

const (
	// MaxSkew is how far two clocks may differ before an operator should look.
	MaxSkew = 2 * time.Second
	// smallestStep is the least jump that is worth hiding.
	smallestStep = time.Second
	// slewRatio makes a correction wear off by one second in twenty, so no deadline is
	// more than 5% off meanwhile.
	slewRatio = 20
	// driftRatio allows one part in a thousand between two healthy clocks' rates.
	driftRatio = 1000
)

// Correction is what is added to the database's time to give the region's.
type Correction struct {
	Amount time.Duration
	Since  time.Time // by the database's clock
}

// Equal reports whether two corrections are the same one.
func (c Correction) Equal(other Correction) bool {
	return c.Amount == other.Amount && c.Since.Equal(other.Since)
}

// remaining returns how much of the correction has not worn off at a time of the database's.
func (c Correction) remaining(database time.Time) time.Duration {
	worn := max(0, database.Sub(c.Since)/slewRatio)
	return c.Amount - max(-worn, min(c.Amount, worn))
}

func (c Correction) apply(database time.Time) time.Time { return database.Add(c.remaining(database)) }

// Reading is one look at the database's clock.
type Reading struct {
	// Asked and Answered are the machine's uptime on either side of the query.
	Asked, Answered time.Duration
	Database        time.Time
	// Stored is the correction that the database holds.
	Stored Correction
	// OtherNodeTime is the region's time in another node's latest report. It tells a step of the
	// database's clock from a pause of this machine.
	OtherNodeTime time.Time
}

// Clock tells a node its region's time. Call Observe before anything else.
type Clock struct {
	uptime func() time.Duration
	state  atomic.Pointer[state]
}

type state struct {
	database   time.Time     // the best estimate of the database's clock,
	at         time.Duration // at this uptime,
	roundTrip  time.Duration // give or take this
	correction Correction
	stored     Correction // differs from correction until this node's own has been stored
}

// New returns a clock that counts on by a machine's uptime.
func New(uptime func() time.Duration) *Clock { return &Clock{uptime: uptime} }

func (s *state) databaseAt(uptime time.Duration) time.Time { return s.database.Add(uptime - s.at) }

// Now returns the region's time.
func (c *Clock) Now() time.Time {
	s := c.state.Load()
	return s.correction.apply(s.databaseAt(c.uptime()))
}

// DatabaseAhead returns how far the database's clock is ahead of the region's.
func (c *Clock) DatabaseAhead() time.Duration {
	s := c.state.Load()
	return -s.correction.remaining(s.databaseAt(c.uptime()))
}

// Observe sets the clock by a reading, and returns the correction that is in force.
// If that is not the stored one, the caller should store it. Calls must not overlap.
func (c *Clock) Observe(r Reading) Correction {
	roundTrip := r.Answered - r.Asked
	next := &state{r.Database.Add(roundTrip / 2), r.Answered, roundTrip, r.Stored, r.Stored}
	defer c.state.Store(next)
	last := c.state.Load()
	if last == nil {
		return next.correction
	}

	expected := last.databaseAt(r.Answered)
	stepped := next.database.Sub(expected).Abs() > smallestStep+roundTrip+last.roundTrip+(r.Answered-last.at)/driftRatio
	if !stepped {
		// The estimate moves only if the reading rules it out, so a slow answer adds no error.
		next.database = r.Database.Add(max(0, min(expected.Sub(r.Database), roundTrip)))
	}
	switch {
	case !r.Stored.Equal(last.stored) && !r.Stored.Equal(last.correction): // another node saw the step first
	case !stepped:
		next.correction = last.correction
	case r.Stored.apply(next.database).Sub(r.OtherNodeTime).Abs() < MaxSkew: // no step: this machine was paused
	default:
		// PostgreSQL keeps microseconds.
		amount := last.correction.apply(expected).Sub(next.database)
		next.correction = Correction{amount.Truncate(time.Microsecond), next.database.Truncate(time.Microsecond)}
	}
	return next.correction
}
