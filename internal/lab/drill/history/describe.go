package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// maxLag is how far behind a healthy region may be.
const maxLag = time.Second

// Troubles says what was wrong at each sample, or is empty there.
func (h *History) Troubles() []string {
	troubles, previous := make([]string, len(h.Samples)), ""
	for i, s := range h.Samples {
		troubles[i] = s.TroubleAfter(previous, h.Regions)
		previous = troubles[i]
	}
	return troubles
}

// TroubleAfter is Trouble, given the trouble of the sample before. Bookings that await a
// verdict are routine, and count as trouble only directly after some other trouble.
func (s Sample) TroubleAfter(previous string, regions []string) string {
	unjudged := s.unjudged()
	if trouble := s.Trouble(regions); trouble != "" || unjudged == 0 || previous == "" {
		return trouble
	}
	return fmt.Sprintf("%d bookings await the reconciler", unjudged)
}

func (s Sample) unjudged() (n int) {
	for _, status := range s.Regions {
		n += status.Unjudged
	}
	return n
}

// Trouble says what keeps some regions from being one cluster, or is empty.
func (s Sample) Trouble(regions []string) string {
	for _, name := range regions {
		status, answered := s.Regions[name]
		switch {
		case !answered:
			return name + " does not answer"
		case status.CountsUnknown:
			return name + " cannot read its database"
		case len(status.Unreachable) > 0:
			return name + " cannot reach " + strings.Join(status.Unreachable, " or ")
		case status.Lag > maxLag:
			return fmt.Sprintf("%s is %s behind a peer", name, Seconds(status.Lag))
		}
		first := s.Regions[regions[0]].Owners
		for _, city := range slices.Sorted(maps.Keys(first)) {
			if status.Owners[city] != first[city] {
				return fmt.Sprintf("%s says that %s owns %s, and %s that %s does", regions[0], first[city], city, name, status.Owners[city])
			}
		}
	}
	return ""
}

// Alarmed reports whether a step's region had raised the alarm that the step names.
func (s Sample) Alarmed(step plan.Step) bool {
	return slices.Contains(s.Regions[step.Region].Alarms, step.Alarm)
}

// Seconds writes a time as reports show it.
func Seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// BookingOf keeps what the checker needs of the API's booking, if there is one.
func BookingOf(b *onecabv1.Booking) *Booking {
	if b == nil {
		return nil
	}
	kept := &Booking{
		ID: b.GetId(), Rider: b.GetRiderId(), Key: b.GetIdempotencyKey(), City: b.GetCityId(), Driver: b.GetDriverId(),
		State: State(strings.TrimPrefix(b.GetState().String(), "BOOKING_STATE_")), Revision: b.GetRevision(), Swept: b.GetCancelNote() == SweepNote,
	}
	if b.GetCancelReason() != onecabv1.CancelReason_CANCEL_REASON_UNSPECIFIED {
		kept.Reason = strings.TrimPrefix(b.GetCancelReason().String(), "CANCEL_REASON_")
	}
	return kept
}

// Standing is the booking's state, with its driver.
func (b Booking) Standing() string {
	if b.Driver == "" {
		return string(b.State)
	}
	return fmt.Sprintf("%s with %s", b.State, b.Driver)
}

// Caller is the rider or the driver who made a call.
func (c Call) Caller() string { return cmp.Or(c.Driver, c.Rider) }

// Request says what a call asked for.
func (c Call) Request() string {
	request := strings.TrimSpace(fmt.Sprint(c.Op, " ", cmp.Or(c.Key, short(c.BookingID))))
	if c.Manner != "" {
		request += fmt.Sprintf(" (%s)", c.Manner)
	}
	return request
}

// Answer says what a call was told.
func (c Call) Answer() string {
	switch {
	case c.Reason != "":
		return fmt.Sprintf("%s: %s", c.Outcome, c.Reason)
	case c.Offered != "":
		return "an offer of " + short(c.Offered)
	case c.Booking == nil:
		return "no booking"
	}
	answer := fmt.Sprintf("%s is %s", short(c.Booking.ID), c.Booking.State)
	if c.Booking.Driver != "" && c.Booking.Driver != c.Driver {
		answer += " with " + c.Booking.Driver
	}
	if c.Stale {
		answer += " (stale)"
	}
	return answer
}

// short keeps the city of a booking's ID, and enough of its hash to tell it by.
func short(id string) string { return id[:min(len(id), strings.LastIndexByte(id, '-')+9)] }

func (c Call) String() string {
	return fmt.Sprintf("#%d, %s to %s, %s at %s: %s → %s", c.N, Seconds(c.Start), Seconds(c.End), c.Caller(), c.Region, c.Request(), c.Answer())
}

// Subject returns the booking that a call named or was shown, if any.
func (c Call) Subject() string {
	if c.Booking != nil {
		return c.Booking.ID
	}
	return cmp.Or(c.BookingID, c.Offered)
}

// Rejected reports whether a call was turned away because the owner was out of reach.
func (c Call) Rejected() bool { return c.Reason == "OWNER_UNREACHABLE" }

// Failed reports whether onecab gave a call no final answer.
func (c Call) Failed() bool { return c.Outcome == Unknown || c.Rejected() || c.Reason == "OVERLOADED" }

// Rated reports whether a call counts in success rates: a BookRide that was waited for.
func (c Call) Rated() bool { return c.Op == Book && c.Manner != HungUp }
