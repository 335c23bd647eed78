// Package payment holds and charges riders' cards. What to do next follows from
// the stored booking, and every call's key from the booking's ID, so any node of
// any owner can carry on where another stopped, and two can even overlap.
package payment

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// The provider may forget a key after 24 hours. For keySurelyKnown after a step became
	// possible, repeating its call is safe. After that, the provider is searched first.
	keySurelyKnown     = 12 * time.Hour
	keySurelyForgotten = 25 * time.Hour
	// searchAfter500 is how long a step may get status 500 before the provider is searched. The
	// provider stores a 500 under the key and replays it, even if the call took effect.
	searchAfter500 = 3 * time.Second
	// clockMargin is how far the region's clock may have been off, beyond what it is now.
	clockMargin = 5 * time.Minute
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

// hold places the hold on the booking's card. If that is refused without an intent being made,
// the key is still unused, and the other side of a fork may yet use it for the losing
// request's card. So that card is tried here too, and its hold cannot be left behind.
func (s step) hold(ctx context.Context) (provider.Intent, error) {
	b := s.booking
	search := provider.Search{BookingID: b.ID.String(), Since: b.Created}
	intent, err := s.authorize(ctx, b.ID.String(), b.Card(), b.Card().GetHoldAmount(), search)
	if intent.Status == provider.Declined && intent.ID == "" && b.LostCard != nil && b.LostCard != b.Card() {
		return s.authorize(ctx, b.ID.String(), b.LostCard, b.LostCard.GetHoldAmount(), search)
	}
	return intent, err
}

// authorize makes the hold or the charge that search describes, unless it has been made.
func (s step) authorize(ctx context.Context, key string, card *onecabv1.Card, amount *onecabv1.Money, search provider.Search) (provider.Intent, error) {
	b, noHold, atOnce := s.booking, provider.Intent{Status: provider.Voided}, search.ChargeAtOnce
	search.Customer = card.GetCustomer()
	if s.now.Sub(search.Since) > keySurelyKnown {
		final := search
		final.Final = true
		mayHaveForked := b.LostCard != nil || len(b.Vector) > 1
		switch intent, found, err := s.find(ctx, final, mayHaveForked, clockMargin); {
		case err != nil:
			return intent, err
		// It is too late for a new hold, and a decline may be for the other side's card. The ride goes
		// without a hold, and is charged if it completes.
		case !atOnce && (!found || intent.Status == provider.Declined):
			return noHold, nil
		case found:
			return intent, nil
		}
	}
	intent, failure := s.provider.Authorize(ctx, key, provider.Order{
		BookingID: b.ID.String(), Customer: card.GetCustomer(), PaymentMethod: card.GetPaymentMethod(), Amount: amount, ChargeAtOnce: atOnce,
	})
	mismatch, margin := errors.Is(failure, provider.ErrKeyMismatch), clockMargin
	switch {
	case mismatch: // the other side of a split brain may have been much earlier
		margin = keySurelyForgotten
	case !errors.Is(failure, provider.ErrInternal) || s.now.Sub(b.Change.Time) < searchAfter500:
		return intent, failure
	}
	switch intent, found, _ := s.find(ctx, search, mismatch, margin); {
	case !found:
		return intent, failure
	case mismatch && !atOnce && intent.Status == provider.Declined:
		return noHold, nil // that was another card, or another amount
	default:
		return intent, nil
	}
}

// find looks among the customer's intents, which are few. It turns to the whole account's,
// within a margin, only if the card has no customer or another card may have been used.
func (s step) find(ctx context.Context, search provider.Search, otherCard bool, margin time.Duration) (_ provider.Intent, found bool, _ error) {
	if search.Customer != "" {
		search.Margin = keySurelyForgotten
		if intent, found, err := s.provider.Find(ctx, search, s.now); found || err != nil || !otherCard {
			return intent, found, err
		}
	}
	search.Customer, search.Margin = "", margin
	return s.provider.Find(ctx, search, s.now)
}

func (s step) capture(ctx context.Context, amount *onecabv1.Money) (provider.Intent, error) {
	intent, err := s.provider.Capture(ctx, s.key("capture"), s.holdID(), amount)
	// A mismatch means that the other side of a fork has used the key. Either it captured, which
	// the void will find out, or it was refused, and the key cannot be used again.
	if errors.Is(err, provider.ErrRefused) || errors.Is(err, provider.ErrKeyMismatch) {
		return s.void(ctx)
	}
	return s.checkOutcome(ctx, intent, err)
}

func (s step) void(ctx context.Context) (provider.Intent, error) {
	intent, err := s.provider.Void(ctx, s.key("void"), s.holdID())
	return s.checkOutcome(ctx, intent, err)
}

// checkOutcome reads the hold after a capture or a void that failed. It may have ended all the
// same: by that very call, by the other side of a fork, or by expiring.
func (s step) checkOutcome(ctx context.Context, intent provider.Intent, failure error) (provider.Intent, error) {
	if failure == nil || errors.Is(failure, provider.ErrThrottled) {
		return intent, failure
	}
	intent, err := s.provider.Get(ctx, s.holdID())
	if err != nil || intent.Status == provider.Held {
		return intent, failure
	}
	return intent, nil
}

// charge charges the card directly when the hold is gone, after checking that it was not
// captured.
func (s step) charge(ctx context.Context, amount *onecabv1.Money) (provider.Intent, error) {
	search := provider.Search{BookingID: s.booking.ID.String(), ChargeAtOnce: true, Since: s.booking.Created}
	if s.holdID() != "" {
		hold, err := s.provider.Get(ctx, s.holdID())
		if err != nil || hold.Status == provider.Captured {
			return hold, err
		}
		search.Since = cmp.Or(hold.VoidedAt, search.Since) // nobody charges while the hold stands
	}
	intent, err := s.authorize(ctx, s.key("charge"), s.booking.Card(), amount, search)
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
