package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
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

// carry takes a request to the provider and its reply back. The caller's region may
// crash on either leg.
func (b *bank) carry(serve func()) error {
	b.sleep(b.between(5*ms, 60*ms))
	if b.faulty {
		switch b.IntN(20) {
		case 0: // a 503, or a 409 for a key in use
			return errNoAnswer
		case 1:
			serve()
			return errNoAnswer
		case 2:
			b.reached["call that lands late"]++
			b.landing++
			b.spawn(func() {
				b.sleep(b.between(0, 5*second))
				serve()
				b.landing--
			})
			return errNoAnswer
		}
	}
	serve()
	b.sleep(b.between(5*ms, pick(b.loop, []time.Duration{60 * ms, 60 * ms, second})))
	return nil
}

// change makes a call under an idempotency key.
func (b *bank) change(key, parameters string, act func() answer) (provider.Intent, error) {
	var a answer
	err := b.carry(func() {
		a = b.once(key, parameters, act)
		b.tell("the provider answers %s, %s: %v", key, parameters, a)
	})
	if err != nil {
		return provider.Intent{}, err
	}
	return a.intent, a.err
}

func (b *bank) once(key, parameters string, act func() answer) answer {
	if k, known := b.keys[key]; known && b.clock().Sub(k.used) < keyLifetime {
		if k.parameters != parameters {
			b.reached["key mismatch"]++
			return answer{err: provider.ErrKeyMismatch}
		}
		b.reached["replayed payment"]++
		return k.answer
	}
	a := answer{err: errStored}
	switch {
	case !b.faulty || !b.oneIn(15):
		a = act()
	case b.oneIn(3) || act().err != nil:
		booking, _, _ := strings.Cut(key, ":")
		b.jammed[booking] = true
	default:
		b.reached["500 after acting"]++
	}
	b.keys[key] = usedKey{parameters, b.clock(), a}
	return a
}

func (b *bank) Authorize(_ context.Context, key string, o provider.Order) (provider.Intent, error) {
	made := provider.Intent{Status: provider.Declined, ChargeAtOnce: o.ChargeAtOnce, Amount: o.Amount}
	if o.PaymentMethod == invalidCard {
		return made, b.carry(func() {})
	}
	return b.change(key, fmt.Sprint("authorize ", o.PaymentMethod, " ", sum{o.Amount}, " ", o.ChargeAtOnce), func() answer {
		switch made.ID = fmt.Sprint("pi", len(b.intents)); {
		case o.PaymentMethod == declinedCard:
		case o.ChargeAtOnce:
			b.reached["charge with no hold"]++
			made.Status, made.Captured = provider.Captured, o.Amount
		default:
			made.Status = provider.Held
		}
		b.intents = append(b.intents, &intent{made, o.BookingID, b.clock()})
		return answer{intent: made}
	})
}

func (b *bank) Capture(_ context.Context, key, id string, amount *onecabv1.Money) (provider.Intent, error) {
	return b.change(key, fmt.Sprint("capture ", id, " ", sum{amount}), func() answer {
		in := b.intent(id)
		switch {
		case in.Status != provider.Held:
			return answer{err: provider.ErrWrongState}
		case amount.GetCurrencyCode() != in.Amount.GetCurrencyCode(), amount.GetAmountMinor() > in.Amount.GetAmountMinor():
			b.violate("P5", "%v is captured from a hold of %v", sum{amount}, sum{in.Amount})
		case amount.GetAmountMinor() < leastCapture:
			return answer{err: provider.ErrRefused}
		}
		in.Status, in.Captured = provider.Captured, amount
		return answer{intent: in.Intent}
	})
}

func (b *bank) Void(_ context.Context, key, id string) (provider.Intent, error) {
	return b.change(key, "void "+id, func() answer {
		in := b.intent(id)
		if in.Status == provider.Captured || in.Status == provider.Voided {
			return answer{err: provider.ErrWrongState}
		}
		in.Status, in.VoidedAt = provider.Voided, b.clock()
		return answer{intent: in.Intent}
	})
}

func (b *bank) Get(_ context.Context, id string) (provider.Intent, error) {
	var read provider.Intent
	if err := b.carry(func() { read = b.intent(id).Intent }); err != nil {
		return provider.Intent{}, err
	}
	return read, nil
}

func (b *bank) Find(_ context.Context, q provider.Search, _ time.Time) (match provider.Intent, found bool, _ error) {
	err := b.carry(func() {
		for _, in := range b.intentsOf(q.BookingID) {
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
