package booking

import (
	"bytes"
	"cmp"
	"slices"
)

// The orders below compare as cmp.Compare does, and the lesser booking wins.
// They are total, so every region that sees the same versions picks the same.

// ByProgress puts the further trip first; between equals, the lowest fencing
// epoch. It decides forks, and which of two cabs keeps their driver.
func ByProgress(a, b *Booking) int {
	return cmp.Or(
		cmp.Compare(b.progress(), a.progress()),
		cmp.Compare(a.fencingEpoch(), b.fencingEpoch()),
		a.Created.Compare(b.Created),
		byID(a, b),
		cmp.Compare(a.Change.Epoch, b.Change.Epoch),
		a.Change.Time.Compare(b.Change.Time),
	)
}

// How far a trip has come. A side that merely ran out of drivers ranks below one
// that is still looking, so it ends nobody's ride.
const (
	progressDuplicate = iota
	progressFailed
	progressMatching
	progressAssigned
	progressArrived
	progressCalledOff // by the rider or an operator
	progressUnderReview
	progressInTrip
	progressCompleted
)

var progressOfState = [...]int{
	Matching: progressMatching, Assigned: progressAssigned, Arrived: progressArrived, InTrip: progressInTrip,
	UnderReview: progressUnderReview, Completed: progressCompleted, Cancelled: progressFailed,
}

func (b *Booking) progress() int {
	switch b.Cancellation.Reason {
	case ByRider, ByOperator:
		return progressCalledOff
	case Duplicate:
		return progressDuplicate
	default:
		return progressOfState[b.State]
	}
}

// fencingEpoch is the epoch of the assignment or, without one, of creation.
func (b *Booking) fencingEpoch() Epoch {
	if b.Driver() != "" {
		return b.last().Epoch
	}
	return b.CreatedEpoch
}

// withinCity orders one rider's active bookings in one city.
func withinCity(a, b *Booking) int {
	return cmp.Or(begunFirst(a, b), cmp.Compare(a.CreatedEpoch, b.CreatedEpoch), acrossCities(a, b))
}

// acrossCities orders bookings of different cities, whose epochs cannot be compared.
func acrossCities(a, b *Booking) int {
	return cmp.Or(begunFirst(a, b), a.Seniority.Compare(b.Seniority), byID(a, b))
}

func begunFirst(a, b *Booking) int {
	switch {
	case a.Began == b.Began:
		return 0
	case a.Began:
		return -1
	default:
		return 1
	}
}

func byID(a, b *Booking) int {
	return cmp.Or(cmp.Compare(a.ID.City, b.ID.City), bytes.Compare(a.ID.Digest[:], b.ID.Digest[:]))
}

// cityChampion returns the best of a rider's active bookings in one city, with
// the seniority that it inherits from those that it beats.
func cityChampion(active []*Booking, city string) *Booking {
	locals := slices.DeleteFunc(slices.Clone(active), func(b *Booking) bool { return b.ID.City != city })
	champion := *slices.MinFunc(locals, withinCity)
	for _, b := range locals {
		champion.Seniority = earliest(champion.Seniority, b.Seniority)
	}
	return &champion
}

// RiderWinner returns which of one rider's active bookings stands. Each city
// settles its own first: the two orders together are not transitive, and judged
// pair by pair three bookings could cancel each other in a ring.
func RiderWinner(active []*Booking) ID {
	champions := make([]*Booking, len(active))
	for i, b := range active {
		champions[i] = cityChampion(active, b.ID.City)
	}
	return slices.MinFunc(champions, acrossCities).ID
}

// MayGetCab reports whether b, one of a rider's active bookings, may be offered
// and accepted: it is the one that will stand, and no other has a cab yet.
func MayGetCab(b *Booking, active []*Booking) bool {
	return len(active) == 1 || !slices.ContainsFunc(active, (*Booking).IsCab) && RiderWinner(active) == b.ID
}
