package sandbox

import "time"

// HoldLifetime is how long a hold can be captured.
const HoldLifetime = 7 * 24 * time.Hour

// Status is an intent's status, in Stripe's words.
type Status string

// The statuses.
const (
	Unconfirmed     Status = "requires_confirmation"
	Unauthenticated Status = "requires_action"
	Declined        Status = "requires_payment_method"
	Held            Status = "requires_capture"
	Captured        Status = "succeeded"
	Voided          Status = "canceled"
)

// Intent is a PaymentIntent. Its amounts are in Stripe's units, and its currency is
// in lower case.
type Intent struct {
	ID, BookingID           string
	Status                  Status
	Amount, AmountReceived  int64
	Currency                string
	Customer, PaymentMethod string
	ChargeAtOnce            bool
	DeclineCode             string
	Lapsed                  bool // voided by time, not by a request
	Created, VoidedAt       time.Time

	serial int // its place in the ledger
}

// at returns the intent as it stands at a time, so that holds lapse with no timer.
func (i Intent) at(now time.Time) Intent {
	if i.Status == Held && now.Sub(i.Created) >= HoldLifetime {
		i.Status, i.Lapsed, i.VoidedAt = Voided, true, i.Created.Add(HoldLifetime)
	}
	return i
}

// ledger holds every intent. Its slices are in order of both serial and Created.
type ledger struct {
	all        []*Intent
	byCustomer map[string][]*Intent
	byID       map[string]*Intent
	usedCards  map[string]bool
}

func newLedger() ledger {
	return ledger{byCustomer: map[string][]*Intent{}, byID: map[string]*Intent{}, usedCards: map[string]bool{}}
}

func (l *ledger) put(intent *Intent) {
	if stored := l.byID[intent.ID]; stored != nil {
		intent.serial = stored.serial
		*stored = *intent
		return
	}
	intent.serial = len(l.all)
	l.all = append(l.all, intent)
	l.byCustomer[intent.Customer] = append(l.byCustomer[intent.Customer], intent)
	l.byID[intent.ID], l.usedCards[intent.PaymentMethod] = intent, true
}

// creationTime keeps the ledger in order when the clock steps back.
func (l *ledger) creationTime(now time.Time) time.Time {
	now = now.UTC() // the wall clock alone, as in the journal
	if n := len(l.all); n > 0 && now.Before(l.all[n-1].Created) {
		return l.all[n-1].Created
	}
	return now
}
