package booking

import (
	"fmt"
	"slices"
)

// JudgeRider decides among one rider's active bookings. It changes only those in cities that
// the region may write, for which stamp returns true. Beside the verdicts it returns the new
// versions of winners that inherited a loser's seniority.
func JudgeRider(active []*Booking, stamp func(city string) (Stamp, bool)) (verdicts []Verdict, heirs []*Booking) {
	// Of another region's city only the best booking is kept, with no inherited seniority
	// until its owner writes that. A booking that has ended there may still look active here.
	// If it lent its seniority here but not there, two bookings could each lose to the other.
	all := active
	active = slices.DeleteFunc(slices.Clone(all), func(b *Booking) bool {
		_, ours := stamp(b.ID.City)
		return !ours && cityChampion(all, b.ID.City).ID != b.ID
	})
	overall := RiderWinner(active)
	standing := cityChampion(active, overall.City)
	for _, b := range active {
		s, ours := stamp(b.ID.City)
		if !ours {
			continue
		}
		champion := cityChampion(active, b.ID.City)
		switch {
		case b.ID != champion.ID:
			verdicts = append(verdicts, b.loseRider(s, standing, "In its city, "+whySenior(champion, b)))
		case b.ID != overall:
			verdicts = append(verdicts, b.loseRider(s, standing, "Across cities, "+whySenior(standing, champion)))
		case champion.Seniority.Before(b.Seniority):
			heirs = append(heirs, champion.Prevail(s))
		}
	}
	return verdicts, heirs
}

func (b *Booking) loseRider(s Stamp, winner *Booking, why string) Verdict {
	v := Verdict{Rule: RiderRule, Winner: winner, Loser: b, Why: "The rider had more than one active booking. " + why}
	if b.Began {
		v.Result, v.NeedsOperator = b.loseDriver(Overruled, s, Limits{}), true
	} else {
		v.Result = b.cancel(s, Cancellation{Reason: Duplicate, SupersededBy: winner.ID.String()})
	}
	return v
}

// JudgeDriver decides among one driver's cabs, acting as JudgeRider does.
func JudgeDriver(cabs []*Booking, limits func(ID) Limits, stamp func(city string) (Stamp, bool)) (verdicts []Verdict) {
	winner := slices.MinFunc(cabs, ByProgress)
	for _, b := range cabs {
		if s, ours := stamp(b.ID.City); ours && b != winner {
			verdicts = append(verdicts, b.loseCab(s, limits(b.ID), winner, whyFurther(winner, b)))
		}
	}
	return verdicts
}

func (b *Booking) loseCab(s Stamp, limits Limits, winner *Booking, why string) Verdict {
	return Verdict{
		Rule: DriverRule, Winner: winner, Loser: b,
		Result:        b.loseDriver(Overruled, s, limits),
		Why:           fmt.Sprintf("Driver %q had more than one booking. %s", b.Driver(), why),
		NeedsOperator: b.Began,
	}
}

// Yield decides against b, which may have ended in a log that cannot be had, and for a booking
// of the same rider or driver that is known to stand. Beside the verdict it returns the
// winner, which takes over b's seniority if they share a rider and b's is earlier.
func (b *Booking) Yield(s Stamp, limits Limits, winner *Booking, winners Stamp) (Verdict, *Booking) {
	why := fmt.Sprintf("%s wins because the other may have ended in a region that cannot be heard.", winner.ID)
	if b.Rider() != winner.Rider() {
		return b.loseCab(s, limits, winner, why), winner
	}
	v := b.loseRider(s, winner, why)
	if b.Seniority.Before(winner.Seniority) {
		winner = winner.Prevail(winners)
		winner.Seniority = b.Seniority
	}
	return v, winner
}

// Prevail returns the version by which an owner says that b still stands.
func (b *Booking) Prevail(s Stamp) *Booking { return b.next(ChangePrevailed, s) }

func whySenior(winner, loser *Booking) string {
	why := "it was booked first"
	switch {
	case winner.Began != loser.Began:
		why = "its ride has begun"
	case winner.ID.City == loser.ID.City && winner.CreatedEpoch != loser.CreatedEpoch:
		why = fmt.Sprintf("it was booked under the lower fencing epoch (%d beats %d)", winner.CreatedEpoch, loser.CreatedEpoch)
	case winner.Seniority.Before(winner.Created) && !winner.Created.Before(loser.Seniority):
		why = "it took over the seniority of an earlier booking that it beat"
	case winner.Seniority.Equal(loser.Seniority):
		why = "both were booked at once and it has the lower ID"
	}
	return fmt.Sprintf("%s wins because %s.", winner.ID, why)
}
