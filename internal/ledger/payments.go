package ledger

import (
	"time"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	payments = "payments"

	minPaymentRetry = 500 * time.Millisecond
	maxPaymentRetry = 5 * time.Minute
)

// Pay records how a step of a payment went.
type Pay struct {
	ID booking.ID
	// From is the payment's state when the step was taken.
	From booking.PaymentState
	// Result is nil if the outcome is unknown, and the step is to be repeated.
	Result *onecabv1.Payment
}

func (c *Pay) want(tx *txn) { tx.wantBooking(c.ID) }

func (c *Pay) run(tx *txn) error {
	s, stamp, err := tx.owned(c.ID, payments)
	switch {
	case err != nil:
		return err
	case c.Result != nil:
		tx.write(s, s.Booking.Paid(stamp, c.From, c.Result))
	case !s.PayAt.IsZero():
		// Waiting for a share of the time already spent backs off with no counter.
		s.PayAt = tx.now.Add(min(max(tx.now.Sub(s.Booking.Change.Time)/4, minPaymentRetry), maxPaymentRetry))
		tx.touch(s)
	}
	return nil
}
