package booking

import (
	"slices"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// maxTurns bounds a booking's size. Past it the booking waits out its deadline.
const maxTurns = 100

// Turn is one offer to one driver, and what became of it.
type Turn struct {
	OfferID string
	Driver  string
	Outcome Outcome
	Epoch   Epoch     // under which the offer was accepted
	Time    time.Time // when a standing offer expires; else when the outcome came about, or the ride was cancelled
	Waited  bool      // the driver reached the pickup point, and then lost the ride

	unknown unknownFields
}

// Outcome is what became of an offer. The numbers are stored. When two sides of
// a fork disagree about one offer, the higher is the later news.
type Outcome int32

// The outcomes of an offer.
const (
	Standing  Outcome = iota + 1
	Withdrawn         // the booking could no longer be accepted
	Lapsed            // the driver did not answer
	Declined
	Accepted
	Silent    // accepted, and then the driver's heartbeats stopped
	Overruled // accepted, and then taken away by a verdict
	GaveUp    // accepted, and then given up by the driver
)

func (t Turn) wasAccepted() bool { return t.Outcome >= Accepted }

func (t Turn) isLive() bool { return t.Outcome == Standing || t.Outcome == Accepted }

func (t Turn) is(driver, offerID string) bool { return t.Driver == driver && t.OfferID == offerID }

// last returns the latest turn, or the zero Turn.
func (b *Booking) last() Turn {
	if len(b.Turns) == 0 {
		return Turn{}
	}
	return b.Turns[len(b.Turns)-1]
}

// turn finds an offer, or returns the zero Turn.
func (b *Booking) turn(driver, offerID string) Turn {
	if i := slices.IndexFunc(b.Turns, func(t Turn) bool { return t.is(driver, offerID) }); i >= 0 {
		return b.Turns[i]
	}
	return Turn{}
}

// endTurn settles the latest turn. Only a version under construction may call it.
func (b *Booking) endTurn(outcome Outcome, s Stamp) {
	b.Turns = slices.Clone(b.Turns)
	t := &b.Turns[len(b.Turns)-1]
	t.Outcome, t.Time = outcome, s.Time
	if outcome == Accepted {
		t.Epoch = s.Epoch
	}
}

// StandingOffer returns the offer that awaits an answer, if there is one.
func (b *Booking) StandingOffer() (Turn, bool) { return b.last(), b.last().Outcome == Standing }

// Driver returns the driver who has the ride, or had it when it ended.
func (b *Booking) Driver() string {
	if t := b.last(); t.Outcome == Accepted {
		return t.Driver
	}
	return ""
}

// Engaged returns the driver whom this booking keeps from other offers.
func (b *Booking) Engaged() string {
	if t := b.last(); b.IsOpen() && t.isLive() {
		return t.Driver
	}
	return ""
}

// Passed lists the drivers who are not to be offered this ride again.
func (b *Booking) Passed() []string {
	var drivers []string
	for _, t := range b.Turns {
		if t.Outcome == Lapsed || t.Outcome == Declined || t.Outcome == GaveUp {
			drivers = append(drivers, t.Driver)
		}
	}
	return drivers
}

// Release tells a driver that a booking is no longer theirs.
type Release struct {
	Driver  string
	Booking string
	Reason  onecabv1.ReleaseReason
	Time    time.Time
}

var releaseReasons = map[Outcome]onecabv1.ReleaseReason{
	Silent:    onecabv1.ReleaseReason_RELEASE_REASON_SILENT,
	Overruled: onecabv1.ReleaseReason_RELEASE_REASON_CONFLICT,
	GaveUp:    onecabv1.ReleaseReason_RELEASE_REASON_GAVE_UP,
}

// Releases lists the drivers who accepted this ride and no longer have it.
func (b *Booking) Releases() []Release {
	var releases []Release
	for _, t := range b.Turns {
		switch {
		case t.Outcome > Accepted && t.Driver != b.Driver():
			releases = append(releases, Release{t.Driver, b.ID.String(), releaseReasons[t.Outcome], t.Time})
		case t.Outcome == Accepted && b.State == Cancelled:
			reason := onecabv1.ReleaseReason_RELEASE_REASON_CANCELLED
			if b.Cancellation.Reason == Duplicate {
				reason = releaseReasons[Overruled]
			}
			releases = append(releases, Release{t.Driver, b.ID.String(), reason, t.Time})
		}
	}
	return releases
}
