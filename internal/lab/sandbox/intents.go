package sandbox

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"time"
)

// The test cards, named as Stripe names them.
const (
	CardVisa                   = "pm_card_visa"
	CardDeclined               = "pm_card_chargeDeclined"
	CardInsufficientFunds      = "pm_card_chargeDeclinedInsufficientFunds"
	CardAuthenticationRequired = "pm_card_authenticationRequired"
)

// Cards that Stripe has no test name for.
const (
	CardDetached          = "pm_card_detached"
	CardOfAnotherCustomer = "pm_card_ofAnotherCustomer"
	// A card whose name begins with SingleUsePrefix is attached to no customer, and so good for one intent.
	SingleUsePrefix = "pm_once_"
)

// UnknownCustomer is the one customer who does not exist.
const UnknownCustomer = "cus_unknown"

const authenticationRequired = "authentication_required"

// declineCodes has every card that the sandbox knows.
var declineCodes = map[string]string{
	CardVisa:                   "",
	CardDeclined:               "generic_decline",
	CardInsufficientFunds:      "insufficient_funds",
	CardAuthenticationRequired: authenticationRequired,
}

func (l *ledger) create(r request, now time.Time) (*Intent, reply) {
	p := params{form: r.form}
	p.allow("amount", "currency", "customer", "payment_method", "payment_method_types[0]", "payment_method_types[]",
		"capture_method", "confirm", "off_session", "error_on_requires_action", "metadata[booking_id]")
	p.require("amount", "currency", "payment_method")
	intent := Intent{
		ID:            "pi_" + rand.Text(),
		BookingID:     r.BookingID,
		Currency:      strings.ToLower(r.form.Get("currency")),
		Customer:      r.form.Get("customer"),
		PaymentMethod: r.form.Get("payment_method"),
		ChargeAtOnce:  r.form.Get("capture_method") != "manual",
		Created:       l.creationTime(now),
	}
	p.checkCurrency(intent.Currency)
	intent.Amount = p.amount("amount", intent.Currency, maxAmount)
	declineCode, knownCard := declineCodes[intent.PaymentMethod]
	singleUse := strings.HasPrefix(intent.PaymentMethod, SingleUsePrefix)
	canWaitForRider := !p.flag("off_session") && !p.flag("error_on_requires_action")

	switch {
	case p.refusal != nil:
		return nil, *p.refusal
	case intent.Customer == UnknownCustomer:
		return nil, missing(http.StatusBadRequest, "customer")
	case intent.PaymentMethod == CardDetached, singleUse && l.usedCards[intent.PaymentMethod]:
		return nil, invalid("", "", "This PaymentMethod was used without a Customer, or detached from one, and cannot be used again.")
	case intent.PaymentMethod == CardOfAnotherCustomer:
		return nil, invalid("", "payment_method", "This PaymentMethod belongs to another Customer.")
	case !knownCard && !singleUse:
		return nil, missing(http.StatusBadRequest, "payment_method")
	case !p.flag("confirm"):
		intent.Status = Unconfirmed
	case declineCode == authenticationRequired && canWaitForRider:
		intent.Status = Unauthenticated
	case declineCode != "":
		intent.Status, intent.DeclineCode = Declined, declineCode
		e := cardError(declineCode)
		e.PaymentIntent = intent.wire()
		return &intent, failure(http.StatusPaymentRequired, *e)
	case intent.ChargeAtOnce:
		intent.Status, intent.AmountReceived = Captured, intent.Amount
	default:
		intent.Status = Held
	}
	return &intent, success(intent.wire())
}

func (l *ledger) capture(r request, now time.Time) (*Intent, reply) {
	return l.change(r, now, func(intent *Intent, p *params) bool {
		p.allow("amount_to_capture")
		if intent.Status != Held {
			return false
		}
		intent.Status = Captured
		intent.AmountReceived = cmp.Or(p.amount("amount_to_capture", intent.Currency, intent.Amount), intent.Amount)
		return true
	})
}

func (l *ledger) cancel(r request, now time.Time) (*Intent, reply) {
	return l.change(r, now, func(intent *Intent, p *params) bool {
		p.allow()
		open := intent.Status != Captured && intent.Status != Voided
		intent.Status, intent.DeclineCode, intent.VoidedAt = Voided, "", now.UTC()
		return open
	})
}

// change has edit work on a copy of an intent, and say whether its status allows that.
func (l *ledger) change(r request, now time.Time, edit func(*Intent, *params) bool) (*Intent, reply) {
	stored := l.byID[r.IntentID]
	if stored == nil {
		return nil, missing(http.StatusNotFound, "intent")
	}
	before := stored.at(now)
	after, p := before, params{form: r.form}
	allowed := edit(&after, &p)
	switch {
	case p.refusal != nil:
		return nil, *p.refusal
	case !allowed:
		return nil, failure(http.StatusBadRequest, apiError{
			Type: invalidRequest, Code: "payment_intent_unexpected_state",
			Message: "The intent's status is " + string(before.Status) + ".", PaymentIntent: before.wire(),
		})
	}
	return &after, success(after.wire())
}

func (l *ledger) retrieve(r request, now time.Time) (*Intent, reply) {
	stored := l.byID[r.IntentID]
	if stored == nil {
		return nil, missing(http.StatusNotFound, "intent")
	}
	return nil, success(stored.at(now).wire())
}
