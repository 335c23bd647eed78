package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// maxLag is how far behind a healthy region may be.
const maxLag = time.Second

// Trouble says what keeps some regions from being one healthy cluster, or is empty.
func (s Sample) Trouble(regions []string) string {
	for _, name := range regions {
		status, answered := s.Regions[name]
		switch {
		case !answered:
			return name + " does not answer"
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
		if status.Unjudged > 0 {
			return fmt.Sprintf("%s has %d bookings that await the reconciler", name, status.Unjudged)
		}
	}
	return ""
}

// Seconds writes a time as reports show it.
func Seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

// BookingOf keeps what the checker needs of the API's booking, if there is one.
func BookingOf(b *onecabv1.Booking) *Booking {
	if b == nil {
		return nil
	}
	return &Booking{
		ID: b.GetId(), Rider: b.GetRiderId(), Key: b.GetIdempotencyKey(), City: b.GetCityId(), Driver: b.GetDriverId(),
		State: State(strings.TrimPrefix(b.GetState().String(), "BOOKING_STATE_")), Revision: b.GetRevision(),
	}
}

// Standing is the booking's state, with its driver.
func (b Booking) Standing() string {
	if b.Driver == "" {
		return string(b.State)
	}
	return fmt.Sprintf("%s with %s", b.State, b.Driver)
}

func (c Call) String() string {
	request, answer := string(c.Op), string(c.Outcome)
	if what := cmp.Or(c.Key, c.BookingID); what != "" {
		request += " " + what
	}
	if c.Manner != "" {
		request += fmt.Sprintf(" (%s)", c.Manner)
	}
	switch {
	case c.Reason != "":
		answer += ", " + c.Reason
	case c.Booking != nil:
		answer = c.Booking.ID + " is " + c.Booking.Standing()
	case c.Offered != "":
		answer = "an offer of " + c.Offered
	}
	if c.Stale {
		answer += " (stale)"
	}
	return fmt.Sprintf("#%d, %s to %s, %s at %s: %s → %s",
		c.N, Seconds(c.Start), Seconds(c.End), cmp.Or(c.Driver, c.Rider), c.Region, request, answer)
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
