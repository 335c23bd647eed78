package booking

import (
	"fmt"
	"slices"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// The rules that decide conflicts.
const (
	ForkRule   = onecabv1.ConflictRule_CONFLICT_RULE_FORK
	RiderRule  = onecabv1.ConflictRule_CONFLICT_RULE_RIDER
	DriverRule = onecabv1.ConflictRule_CONFLICT_RULE_DRIVER
)

// Verdict is the decision of one conflict.
type Verdict struct {
	Rule          onecabv1.ConflictRule
	Winner, Loser *Booking // as they stood before
	Result        *Booking // the version that replaces the loser
	Why           string
	NeedsOperator bool
}

// Merge resolves a fork into one version that covers both.
func Merge(s Stamp, limits Limits, a, b *Booking) Verdict {
	winner, loser := a, b
	ahead, behind := a.withReleaseFrom(b, s, limits), b.withReleaseFrom(a, s, limits)
	if ByProgress(behind, ahead) < 0 {
		winner, loser, ahead, behind = b, a, behind, ahead
	}
	merged := ahead.next(ChangeMerged, s)
	merged.Vector = a.Vector.join(b.Vector).bump(s.Epoch)
	merged.Lineage = a.Lineage.join(b.Lineage)
	merged.tagWrite()
	merged.Base = max(merged.Base, behind.Base)
	merged.CreatedEpoch = min(a.CreatedEpoch, b.CreatedEpoch)
	merged.Created = earliest(a.Created, b.Created)
	merged.Seniority = earliest(a.Seniority, b.Seniority)
	merged.Turns = mergeTurns(ahead, behind, s)
	merged.unknown = winner.unknown.over(loser.unknown)
	for i, t := range merged.Turns {
		merged.Turns[i].unknown = winner.turn(t.Driver, t.OfferID).unknown.over(loser.turn(t.Driver, t.OfferID).unknown)
	}
	merged.Payment, merged.LostCard = mergePayments(winner, loser)
	if behind.State == UnderReview && !behind.MayResume() { // a verdict's review stands
		merged.Silenced = time.Time{}
	}
	if behind.State == Matching { // the side with less time left must not end the other's search
		merged.MatchBy = Latest(ahead.MatchBy, behind.MatchBy)
	}

	v := Verdict{Rule: ForkRule, Winner: winner, Loser: loser, Result: merged}
	v.Why = fmt.Sprintf("The booking was written on both sides: the winner under epoch %d, the loser under %d. %s",
		winner.Change.Epoch, loser.Change.Epoch, whyFurther(ahead, behind))
	if ahead != winner || behind != loser {
		v.Why += " An assignment that the other side had given up counted as MATCHING."
	}
	if a.Fingerprint != b.Fingerprint {
		v.NeedsOperator = true
		v.Why += " The two sides were asked for different rides under one key; the winner's request stands."
	}
	if a.Began && b.Began && a.Driver() != b.Driver() {
		v.NeedsOperator = true
		v.Why += fmt.Sprintf(" Drivers %q and %q both began the ride; the rider pays once.", winner.Driver(), loser.Driver())
	}
	if disputesPrice(winner, loser) {
		v.NeedsOperator = true
		v.Why += fmt.Sprintf(" The winner has %s and the loser %s; the rider is charged once at most, so check the amount.",
			winner.describePrice(), loser.describePrice())
	}
	if step, _ := loser.NextPayment(); step == Charge && merged.owed() == nil {
		v.NeedsOperator = true
		v.Why += " The losing side may have charged a fare that the winner does not owe; look at the provider."
	}
	return v
}

// disputesPrice reports whether a caller on the losing side ended the ride at a
// price that does not stand. A free cancellation says nothing of the fare of a
// ride that went ahead after all.
func disputesPrice(winner, loser *Booking) bool {
	reason := loser.Cancellation.Reason
	calledOff := reason == ByRider || reason == ByOperator || reason == NoShow
	priced := loser.State == Completed || loser.price().GetAmountMinor() > 0 || calledOff && (loser.Began || winner.State == Cancelled)
	return priced && !sameAmount(winner.price(), loser.price())
}

// withReleaseFrom returns b as it would stand had it heard that the other side of its
// fork gave its assignment up.
func (b *Booking) withReleaseFrom(other *Booking, s Stamp, limits Limits) *Booking {
	mine := b.last()
	theirs := other.turn(mine.Driver, mine.OfferID)
	// A cancellation that loses the merge has still told its driver that the ride is off.
	if theirs.Outcome == Accepted && other.progress() < progressMatching {
		theirs.Outcome, theirs.Time = Overruled, other.Change.Time
	}
	if !b.IsCab() || b.Began || theirs.Outcome < Overruled {
		return b
	}
	n := *b
	n.State, n.Arrived, n.MatchBy = Matching, false, s.Time.Add(limits.Matching)
	n.Turns = append(slices.Clone(b.Turns[:len(b.Turns)-1]), theirs)
	return &n
}

// mergeTurns keeps the winner's live turn, and all that either side knows of
// the others. The loser's live turn ends here.
func mergeTurns(winner, loser *Booking, s Stamp) []Turn {
	turns, live := slices.Clone(winner.Turns), []Turn(nil)
	if t := winner.last(); t.isLive() {
		// An offer that the other side saw answered must not stand again.
		if t.Outcome == Accepted || loser.turn(t.Driver, t.OfferID).Outcome <= Standing {
			turns, live = turns[:len(turns)-1], []Turn{t}
		}
	}
	for _, t := range loser.Turns {
		if len(live) > 0 && t.is(live[0].Driver, live[0].OfferID) {
			continue
		}
		switch t.Outcome {
		case Standing:
			t.Outcome, t.Time = Withdrawn, s.Time
		case Accepted:
			t.Outcome, t.Time = Overruled, s.Time
		}
		switch i := slices.IndexFunc(turns, func(known Turn) bool { return known.is(t.Driver, t.OfferID) }); {
		case i < 0:
			turns = append(turns, t)
		case turns[i].Outcome < t.Outcome:
			turns[i] = t
		}
	}
	return append(turns, live...)
}

func whyFurther(winner, loser *Booking) string {
	switch {
	case winner.progress() != loser.progress():
		return fmt.Sprintf("The further trip wins: %s beats %s.", winner.standing(), loser.standing())
	case winner.fencingEpoch() != loser.fencingEpoch():
		return fmt.Sprintf("Both were %s, so the lower fencing epoch wins: %d beats %d.", winner.standing(), winner.fencingEpoch(), loser.fencingEpoch())
	case winner.ID == loser.ID && winner.Created.Equal(loser.Created) && winner.Change.Epoch != loser.Change.Epoch:
		return fmt.Sprintf("Both were %s, so the lower epoch wins: %d beats %d.", winner.standing(), winner.Change.Epoch, loser.Change.Epoch)
	default:
		return fmt.Sprintf("Both were %s, and neither has the lower fencing epoch, so the earlier wins.", winner.standing())
	}
}

func (b *Booking) standing() string {
	if b.State == Cancelled {
		return fmt.Sprintf("CANCELLED (%s)", ReasonName(b.Cancellation.Reason))
	}
	return StateName(b.State)
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
