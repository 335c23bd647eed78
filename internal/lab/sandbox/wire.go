package sandbox

import (
	"encoding/json"
	"net/http"
)

const invalidRequest = "invalid_request_error"

var (
	unknownURL    = failure(http.StatusNotFound, apiError{Type: invalidRequest, Message: "The sandbox does not serve this URL."})
	internalError = failure(http.StatusInternalServerError, apiError{Type: "api_error", Message: "The sandbox was told to fail."})
	rateLimited   = failure(http.StatusTooManyRequests, apiError{Type: invalidRequest, Code: "rate_limit", Message: "Too many requests."})
	unavailable   = failure(http.StatusServiceUnavailable, apiError{Type: "api_error", Message: "The sandbox was told to be unavailable."})
)

type reply struct {
	Status int
	Body   json.RawMessage

	malformed bool // the request failed validation, which leaves its key unused
	replayed  bool
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if r.replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // the caller may have gone
}

func success(v any) reply { return reply{Status: http.StatusOK, Body: encode(v)} }

func failure(status int, e apiError) reply {
	return reply{Status: status, Body: encode(map[string]apiError{"error": e})}
}

func invalid(code, param, message string) reply {
	r := failure(http.StatusBadRequest, apiError{Type: invalidRequest, Code: code, Param: param, Message: message})
	r.malformed = true
	return r
}

func missing(status int, param string) reply {
	r := invalid("resource_missing", param, "There is no such object.")
	r.Status = status
	return r
}

func encode(v any) []byte {
	body, _ := json.Marshal(v) // the types of this file always encode
	return body
}

type apiError struct {
	Type          string      `json:"type"`
	Code          string      `json:"code,omitempty"`
	DeclineCode   string      `json:"decline_code,omitempty"`
	Param         string      `json:"param,omitempty"`
	Message       string      `json:"message"`
	PaymentIntent *wireIntent `json:"payment_intent,omitempty"`
}

func cardError(declineCode string) *apiError {
	e := &apiError{Type: "card_error", Code: "card_declined", DeclineCode: declineCode, Message: "The card was declined."}
	if declineCode == authenticationRequired {
		e.Code = authenticationRequired
	}
	return e
}

type wireList struct {
	Object  string        `json:"object"`
	URL     string        `json:"url"`
	HasMore bool          `json:"has_more"`
	Data    []*wireIntent `json:"data"`
}

type wireIntent struct {
	ID                 string            `json:"id"`
	Object             string            `json:"object"`
	Status             Status            `json:"status"`
	Amount             int64             `json:"amount"`
	AmountCapturable   int64             `json:"amount_capturable"`
	AmountReceived     int64             `json:"amount_received"`
	Currency           string            `json:"currency"`
	CaptureMethod      string            `json:"capture_method"`
	CancellationReason *string           `json:"cancellation_reason"`
	CanceledAt         *int64            `json:"canceled_at"`
	Created            int64             `json:"created"`
	Customer           *string           `json:"customer"`
	PaymentMethod      string            `json:"payment_method"`
	LastPaymentError   *apiError         `json:"last_payment_error"`
	Livemode           bool              `json:"livemode"`
	Metadata           map[string]string `json:"metadata"`
}

func (i Intent) wire() *wireIntent {
	w := &wireIntent{
		ID: i.ID, Object: "payment_intent", Status: i.Status, Created: i.Created.Unix(),
		Amount: i.Amount, AmountReceived: i.AmountReceived, Currency: i.Currency,
		CaptureMethod: "manual", PaymentMethod: i.PaymentMethod, Metadata: map[string]string{},
	}
	if i.BookingID != "" {
		w.Metadata["booking_id"] = i.BookingID
	}
	if i.Customer != "" {
		w.Customer = &i.Customer
	}
	if i.ChargeAtOnce {
		w.CaptureMethod = "automatic"
	}
	if !i.VoidedAt.IsZero() {
		w.CanceledAt = new(i.VoidedAt.Unix())
	}
	switch {
	case i.Status == Held:
		w.AmountCapturable = i.Amount
	case i.Status == Declined:
		w.LastPaymentError = cardError(i.DeclineCode)
	case i.Lapsed:
		w.CancellationReason = new("automatic")
	}
	return w
}
