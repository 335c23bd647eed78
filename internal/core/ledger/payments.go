package ledger

import (
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	payments = "payments"

	minPaymentRetry = 500 * time.Millisecond
	maxPaymentRetry = 5 * time.Minute
)

// Pay records how a step of a payment went.
type Pay struct {
	// Asked is the version whose step was taken.
	Asked *booking.Booking
	// Result is nil if the outcome is unknown, and the step is to be repeated.
	Result *onecabv1.Payment
}

func (c *Pay) want(tx *txn) { tx.wantBooking(c.Asked.ID) }

func (c *Pay) run(tx *txn) error {
	s, stamp, err := tx.owned(c.Asked.ID, payments)
	if err != nil {
		return err
	}
	from, changed := c.Asked.Payment.GetState(), s.Booking.Revision() != c.Asked.Revision()
	switch {
	case changed && c.Result.GetProviderId() == "":
		// An answer with no provider ID applies only to the version that was asked about, and
		// a merge may since have brought another card. The step stays due.
	case c.Result != nil:
		tx.write(s, s.Booking.Paid(stamp, from, c.Result))
	case !s.PayAt.IsZero():
		// The wait is a quarter of the time since the last write, so it grows without a count
		// of attempts.
		s.PayAt = tx.now.Add(min(max(tx.now.Sub(s.Booking.Change.Time)/4, minPaymentRetry), maxPaymentRetry))
		tx.touch(s)
	}
	return nil
}
