package booking

import (
	"fmt"
	"slices"
)

// Target is the ride as the caller of a cancel saw it. Zero fields match any.
type Target struct {
	Driver   string
	Revision int32
}

// Cancel is CancelIf for a caller who names no target.
func (b *Booking) Cancel(s Stamp, c Cancellation, override bool) (*Booking, error) {
	return b.CancelIf(s, Target{}, c, override)
}

// CancelIf ends a booking that is still what its caller meant. Only an override,
// an operator's right, ends a ride that has begun.
func (b *Booking) CancelIf(s Stamp, meant Target, c Cancellation, override bool) (*Booking, error) {
	if step := b.refusesCancel(meant, c, override); step != "" {
		return nil, &TransitionError{b.State, step}
	}
	if err := b.checkCurrency("fee", c.Fee); err != nil {
		return nil, err
	}
	if b.State == Cancelled {
		return b, nil
	}
	n := b.cancel(s, c)
	n.CancelledFrom = b.Revision()
	return n, nil
}

// refusesCancel names the step that b does not allow, or returns "".
func (b *Booking) refusesCancel(meant Target, c Cancellation, override bool) string {
	was := b.Cancellation
	// An older node does not note the revision that it cancelled.
	repeated := b.State == Cancelled && (b.CancelledFrom == meant.Revision || b.CancelledFrom == 0)
	switch {
	case b.State == Completed, b.Began && (!override || c.Reason != ByOperator):
		return "cancel"
	case meant.Driver != "" && meant.Driver != b.Driver():
		return fmt.Sprintf("cancel the ride of driver %q, who does not have it", meant.Driver)
	case meant.Revision != 0 && meant.Revision != b.Revision() && !repeated:
		return fmt.Sprintf("cancel revision %d, which is not the latest", meant.Revision)
	case b.State == Cancelled && (c.Reason != was.Reason || c.Note != was.Note || !sameAmount(c.Fee, was.Fee)):
		return fmt.Sprintf("cancel on other terms than those of its %s cancellation", ReasonName(was.Reason))
	case b.State == Cancelled, c.Reason != NoShow:
		return ""
	case b.State != Arrived:
		return "report a no-show unless the driver has arrived"
	case meant == Target{} && slices.ContainsFunc(b.Turns, func(t Turn) bool { return t.Waited && t.Driver != b.Driver() }):
		return "report a no-show without driverId, since an earlier driver arrived too and may have sent it"
	}
	return ""
}

func (b *Booking) cancel(s Stamp, c Cancellation) *Booking {
	n := b.next(ChangeCancelled, s)
	n.State, n.Cancellation = Cancelled, c
	if _, ok := n.StandingOffer(); ok {
		n.endTurn(Withdrawn, s)
	} else if n.Driver() != "" { // Releases reports this time, which later writes leave alone
		n.Turns = slices.Clone(n.Turns)
		n.Turns[len(n.Turns)-1].Time = s.Time
	}
	return n
}
