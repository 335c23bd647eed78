// Package payment holds and charges riders' cards. What to do next follows from
// the stored booking, and every call's key from the booking's ID, so any node of
// any owner can carry on where another stopped, and two can even overlap.
package payment

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// keyTrust is how long after a booking its keys are taken to be known to the
	// provider, which may forget them after 24 hours.
	keyTrust = 12 * time.Hour
	keyLife  = 25 * time.Hour
	// suspicion is how long a step fails before the provider is searched: it stores
	// a 500 under the key, and replays it even if it had acted.
	suspicion = 3 * time.Second
	// skew is how far the provider's clock may be from the region's.
	skew = 5 * time.Minute
)

var errPending = errors.New("the provider has yet to decide")

// Step takes a booking's next step, and returns its payment afterwards. After an
// error the outcome is unknown, and the step is to be repeated.
func Step(ctx context.Context, p provider.Provider, b *booking.Booking, now time.Time) (*onecabv1.Payment, error) {
	s := step{p, b, now}
	var (
		intent provider.Intent
		err    error
	)
	switch next, amount := b.NextPayment(); next {
	case booking.Hold:
		intent, err = s.hold(ctx)
	case booking.Capture:
		intent, err = s.capture(ctx, amount)
	case booking.Void:
		intent, err = s.void(ctx)
	case booking.Charge:
		intent, err = s.charge(ctx, amount)
	case booking.NoStep:
		return b.Payment, nil
	}
	if err == nil && intent.Status == provider.Pending { // a replayed answer would say so for ever
		intent, err = p.Get(ctx, intent.ID)
	}
	if err != nil {
		return nil, err
	}
	return s.result(intent)
}

type step struct {
	provider provider.Provider
	booking  *booking.Booking
	now      time.Time
}

func (s step) key(purpose string) string { return s.booking.ID.String() + ":" + purpose }

func (s step) holdID() string { return s.booking.Payment.GetProviderId() }

// hold turns to the card of a request that lost a fork if the booking's own is
// refused with no intent. That leaves the key free for the loser's call to land.
func (s step) hold(ctx context.Context) (provider.Intent, error) {
	b := s.booking
	intent, err := s.authorize(ctx, b.ID.String(), b.Card(), b.Card().GetHoldAmount(), false)
	if intent.Status == provider.Declined && intent.ID == "" && b.LostCard != nil && b.LostCard != b.Card() {
		return s.authorize(ctx, b.ID.String(), b.LostCard, b.LostCard.GetHoldAmount(), false)
	}
	return intent, err
}

// authorize makes the booking's hold or its charge, unless it has been made.
func (s step) authorize(ctx context.Context, key string, card *onecabv1.Card, amount *onecabv1.Money, atOnce bool) (provider.Intent, error) {
	b, noHold := s.booking, provider.Intent{Status: provider.Voided}
	if s.now.Sub(b.Created) > keyTrust {
		switch intent, found, err := s.find(ctx, atOnce, b.Created, s.now); {
		case err != nil:
			return intent, err
		// A hold would come too late to be of use, and a decline may be of the other
		// side's card. A ride that completes is charged.
		case !atOnce && (!found || intent.Status == provider.Declined):
			return noHold, nil
		case found:
			return intent, nil
		}
	}
	intent, failure := s.provider.Authorize(ctx, key, provider.Order{
		BookingID: b.ID.String(), Customer: card.GetCustomer(), PaymentMethod: card.GetPaymentMethod(), Amount: amount, ChargeAtOnce: atOnce,
	})
	mismatch := errors.Is(failure, provider.ErrKeyMismatch)
	if failure == nil || !mismatch && s.now.Sub(b.Change.Time) < suspicion {
		return intent, failure
	}
	intent, found, err := s.find(ctx, atOnce, b.Created, s.now)
	if !found && err == nil && mismatch { // the other side of a split brain may have been much earlier
		intent, found, err = s.find(ctx, atOnce, s.now.Add(-keyLife), b.Created)
	}
	switch {
	case !found:
		return intent, cmp.Or(err, failure)
	case mismatch && !atOnce && intent.Status == provider.Declined:
		return noHold, nil // that was another card, or another amount
	default:
		return intent, nil
	}
}

func (s step) find(ctx context.Context, atOnce bool, from, to time.Time) (_ provider.Intent, found bool, _ error) {
	intents, err := s.provider.Find(ctx, s.booking.ID.String(), from.Add(-skew), to.Add(skew))
	if i := slices.IndexFunc(intents, func(in provider.Intent) bool { return in.ChargeAtOnce == atOnce }); i >= 0 && err == nil {
		return intents[i], true, nil
	}
	return provider.Intent{}, false, err
}

func (s step) capture(ctx context.Context, amount *onecabv1.Money) (provider.Intent, error) {
	intent, err := s.provider.Capture(ctx, s.key("capture"), s.holdID(), amount)
	// After a mismatch the other side has either captured, which the void finds out, or
	// was refused and has spent the key.
	if errors.Is(err, provider.ErrRefused) || errors.Is(err, provider.ErrKeyMismatch) {
		return s.void(ctx)
	}
	return s.settled(ctx, intent, err)
}

func (s step) void(ctx context.Context) (provider.Intent, error) {
	intent, err := s.provider.Void(ctx, s.key("void"), s.holdID())
	return s.settled(ctx, intent, err)
}

// settled follows a capture or a void. If that failed, the hold may have been
// settled all the same: by that very call, by the other side, or by lapsing.
func (s step) settled(ctx context.Context, intent provider.Intent, failure error) (provider.Intent, error) {
	if failure == nil {
		return intent, nil
	}
	intent, err := s.provider.Get(ctx, s.holdID())
	if err != nil || intent.Status == provider.Held {
		return intent, failure
	}
	return intent, nil
}

// charge stands in for a hold that is gone, after making sure that it is.
func (s step) charge(ctx context.Context, amount *onecabv1.Money) (provider.Intent, error) {
	if s.holdID() != "" {
		if hold, err := s.provider.Get(ctx, s.holdID()); err != nil || hold.Status == provider.Captured {
			return hold, err
		}
	}
	intent, err := s.authorize(ctx, s.key("charge"), s.booking.Card(), amount, true)
	if intent.Status == provider.Voided { // by somebody at the provider; it is not tried twice
		intent.Status, intent.DeclineCode = provider.Declined, "canceled"
	}
	return intent, err
}

var states = map[provider.Status]booking.PaymentState{
	provider.Held: booking.Held, provider.Captured: booking.Captured, provider.Voided: booking.Voided, provider.Declined: booking.PaymentDeclined,
}

func (s step) result(intent provider.Intent) (*onecabv1.Payment, error) {
	state, decided := states[intent.Status]
	if !decided || state == s.booking.Payment.GetState() {
		return nil, errPending
	}
	result := &onecabv1.Payment{
		State: state, ProviderId: intent.ID, Held: s.booking.Payment.GetHeld(), Captured: intent.Captured, DeclineCode: intent.DeclineCode,
	}
	if !intent.ChargeAtOnce && intent.Status != provider.Declined {
		result.Held = intent.Amount
	}
	return result, nil
}
