package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	day          = 24 * time.Hour
	keyLifetime  = day
	holdLifetime = 7 * day
	leastCapture = 50

	goodCard     = "good"
	declinedCard = "declined"
	// invalidCard is refused before its key is looked at, so it leaves no trace.
	invalidCard = "invalid"
)

var errStored = fmt.Errorf("%w: a 500, which is stored under the key", provider.ErrInternal)

// bank is a payment provider with Stripe's rules. Every region reaches it,
// whichever links are cut.
type bank struct {
	*world
	intents []*intent
	keys    map[string]usedKey
	faulty  bool
	// jammed holds the bookings for which a key holds a 500 and did nothing.
	jammed map[string]bool
}

type intent struct {
	provider.Intent
	booking string
	created time.Time
}

type answer struct {
	intent provider.Intent
	err    error
}

type usedKey struct {
	parameters string
	used       time.Time
	answer
}

func (b *bank) intentsOf(booking string) []*intent {
	return slices.DeleteFunc(slices.Clone(b.intents), func(in *intent) bool { return in.booking != booking })
}

func (b *bank) lapseHolds() {
	for _, in := range b.intents {
		if in.Status == provider.Held && b.clock().Sub(in.created) >= holdLifetime {
			b.reached["lapsed hold"]++
			in.Status, in.VoidedAt = provider.Voided, in.created.Add(holdLifetime)
		}
	}
}

// line is the provider as one task sees it while it works on one booking.
type line struct {
	*bank
	caller  *task
	booking string
}

// carry takes a request to the provider and its reply back. The caller's region may
// crash on either leg.
func (l line) carry(serve func()) error {
	l.caller.sleep(l.between(5*ms, 60*ms))
	if l.faulty {
		switch l.IntN(20) {
		case 0: // a 503, or a 409 for a key in use
			return errNoAnswer
		case 1:
			serve()
			return errNoAnswer
		case 2:
			l.reached["call that lands late"]++
			l.paying++
			l.spawn(func(t *task) {
				t.sleep(t.between(0, 5*second))
				serve()
				l.paying--
				t.notify()
			})
			return errNoAnswer
		}
	}
	serve()
	l.caller.sleep(l.between(5*ms, pick(l.loop, []time.Duration{60 * ms, 60 * ms, second})))
	return nil
}

// change makes a call under an idempotency key.
func (l line) change(key, parameters string, act func() answer) (provider.Intent, error) {
	var a answer
	err := l.carry(func() {
		a = l.once(key, parameters, act)
		l.tell("the provider answers %s, %s: %v", key, parameters, a)
	})
	if err != nil {
		return provider.Intent{}, err
	}
	return a.intent, a.err
}

func (l line) once(key, parameters string, act func() answer) answer {
	if k, known := l.keys[key]; known && l.clock().Sub(k.used) < keyLifetime {
		if k.parameters != parameters {
			l.reached["key mismatch"]++
			return answer{err: provider.ErrKeyMismatch}
		}
		l.reached["replayed payment"]++
		return k.answer
	}
	a := answer{err: errStored}
	switch {
	case !l.faulty || !l.oneIn(15):
		a = act()
	case l.oneIn(3) || act().err != nil:
		l.jammed[l.booking] = true
	default:
		l.reached["500 after acting"]++
	}
	l.keys[key] = usedKey{parameters, l.clock(), a}
	return a
}

func (l line) Authorize(_ context.Context, key string, o provider.Order) (provider.Intent, error) {
	made := provider.Intent{Status: provider.Declined, ChargeAtOnce: o.ChargeAtOnce, Amount: o.Amount}
	if o.PaymentMethod == invalidCard {
		return made, l.carry(func() {})
	}
	return l.change(key, fmt.Sprint("authorize ", o.PaymentMethod, " ", sum{o.Amount}, " ", o.ChargeAtOnce), func() answer {
		switch made.ID = fmt.Sprint("pi", len(l.intents)); {
		case o.PaymentMethod == declinedCard:
		case o.ChargeAtOnce:
			l.reached["charge with no hold"]++
			made.Status, made.Captured = provider.Captured, o.Amount
		default:
			made.Status = provider.Held
		}
		l.intents = append(l.intents, &intent{made, o.BookingID, l.clock()})
		return answer{intent: made}
	})
}

func (l line) Capture(_ context.Context, key, id string, amount *onecabv1.Money) (provider.Intent, error) {
	return l.change(key, fmt.Sprint("capture ", id, " ", sum{amount}), func() answer {
		in := l.intent(id)
		switch {
		case in.Status != provider.Held:
			return answer{err: provider.ErrWrongState}
		case amount.GetCurrencyCode() != in.Amount.GetCurrencyCode(), amount.GetAmountMinor() > in.Amount.GetAmountMinor():
			l.violate("P5", "%v is captured from a hold of %v", sum{amount}, sum{in.Amount})
		case amount.GetAmountMinor() < leastCapture:
			return answer{err: provider.ErrRefused}
		}
		in.Status, in.Captured = provider.Captured, amount
		return answer{intent: in.Intent}
	})
}

func (l line) Void(_ context.Context, key, id string) (provider.Intent, error) {
	return l.change(key, "void "+id, func() answer {
		in := l.intent(id)
		if in.Status == provider.Captured || in.Status == provider.Voided {
			return answer{err: provider.ErrWrongState}
		}
		in.Status, in.VoidedAt = provider.Voided, l.clock()
		return answer{intent: in.Intent}
	})
}

func (l line) Get(_ context.Context, id string) (provider.Intent, error) {
	var read provider.Intent
	if err := l.carry(func() { read = l.intent(id).Intent }); err != nil {
		return provider.Intent{}, err
	}
	return read, nil
}

func (l line) Find(_ context.Context, q provider.Search, _ time.Time) (match provider.Intent, found bool, _ error) {
	err := l.carry(func() {
		for _, in := range l.intentsOf(q.BookingID) {
			if in.ChargeAtOnce == q.ChargeAtOnce && !in.created.Before(q.Since.Add(-q.Margin)) {
				match, found = in.Intent, true
			}
		}
	})
	if err != nil {
		return provider.Intent{}, false, err
	}
	return match, found, nil
}

func (b *bank) intent(id string) *intent {
	return b.intents[slices.IndexFunc(b.intents, func(in *intent) bool { return in.ID == id })]
}

// sum prints money. Protobuf's own text is unstable on purpose.
type sum struct{ *onecabv1.Money }

func (s sum) String() string { return fmt.Sprint(s.GetAmountMinor(), s.GetCurrencyCode()) }

var statusNames = map[provider.Status]string{
	provider.Held: "held", provider.Captured: "captured", provider.Voided: "voided", provider.Declined: "declined",
}

func (a answer) String() string {
	if a.err != nil {
		return a.err.Error()
	}
	return a.intent.ID + " " + statusNames[a.intent.Status]
}

func (in *intent) String() string { return answer{intent: in.Intent}.String() }
