package stripe

import (
	"time"

	stripego "github.com/stripe/stripe-go/v85"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

const authenticationRequired = string(stripego.ErrorCodeAuthenticationRequired)

func toIntent(pi *stripego.PaymentIntent) provider.Intent {
	intent := provider.Intent{
		ID:           pi.ID,
		Status:       provider.Pending,
		ChargeAtOnce: pi.CaptureMethod != stripego.PaymentIntentCaptureMethodManual,
		Amount:       fromStripe(pi.Amount, string(pi.Currency)),
	}
	switch pi.Status {
	case stripego.PaymentIntentStatusRequiresCapture:
		intent.Status = provider.Held
	case stripego.PaymentIntentStatusSucceeded:
		intent.Status, intent.Captured = provider.Captured, fromStripe(pi.AmountReceived, string(pi.Currency))
	case stripego.PaymentIntentStatusCanceled:
		intent.Status = provider.Voided
		if pi.CanceledAt > 0 {
			intent.VoidedAt = time.Unix(pi.CanceledAt, 0).UTC()
		}
	case stripego.PaymentIntentStatusRequiresAction:
		intent.Status, intent.DeclineCode = provider.Declined, authenticationRequired
	case stripego.PaymentIntentStatusRequiresPaymentMethod:
		intent.Status, intent.DeclineCode = provider.Declined, string(pi.Status)
		if pi.LastPaymentError != nil {
			intent.DeclineCode = declineCode(pi.LastPaymentError)
		}
	}
	return intent
}

func declined(order provider.Order, code string) provider.Intent {
	return provider.Intent{Status: provider.Declined, ChargeAtOnce: order.ChargeAtOnce, Amount: order.Amount, DeclineCode: code}
}
