package booking

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Request is what the rider asked for.
type Request = onecabv1.BookRideRequest

// Fingerprint tells a retry from another request under the same key.
type Fingerprint uint64

// FingerprintOf hashes what a request asks for, but not how it is to be routed.
// It is spelled out because fingerprints are stored, and protobuf promises no
// stable encoding.
func FingerprintOf(r *Request) Fingerprint {
	buf := make([]byte, 0, 256)
	text := func(s string) { buf = append(binary.AppendUvarint(buf, uint64(len(s))), s...) }
	for _, p := range []*onecabv1.Point{r.GetPickup(), r.GetDropoff()} {
		for _, degrees := range []float64{p.GetLatitude(), p.GetLongitude()} {
			buf = binary.BigEndian.AppendUint64(buf, math.Float64bits(degrees+0)) // -0 + 0 is 0
		}
	}
	for _, m := range []*onecabv1.Money{r.GetEstimatedFare(), r.GetCard().GetHoldAmount()} {
		text(m.GetCurrencyCode())
		buf = binary.AppendVarint(buf, m.GetAmountMinor())
	}
	text(r.GetVehicleType())
	text(r.GetCard().GetCustomer())
	text(r.GetCard().GetPaymentMethod())
	if metadata := r.GetMetadata(); len(metadata) > 0 {
		for _, key := range slices.Sorted(maps.Keys(metadata)) {
			text(key)
			text(metadata[key])
		}
	}
	sum := sha256.Sum256(buf)
	return Fingerprint(binary.BigEndian.Uint64(sum[:]))
}

// Order is a request that is ready to become a booking.
type Order struct {
	ID          ID
	Request     *Request
	Fingerprint Fingerprint
	Trace       string
}

// NewOrder prepares a valid request for booking in city. A card that names no
// hold gets the estimate plus a margin. The fingerprint is taken before that,
// so a retry stays a retry when the margin changes.
func NewOrder(city string, r *Request, holdMarginPercent int64) Order {
	kept := &Request{
		RiderId:        r.GetRiderId(),
		IdempotencyKey: r.GetIdempotencyKey(),
		Pickup:         r.GetPickup(),
		Dropoff:        r.GetDropoff(),
		VehicleType:    r.GetVehicleType(),
		EstimatedFare:  r.GetEstimatedFare(),
		Card:           r.GetCard(),
		Metadata:       r.GetMetadata(),
	}
	if card, fare := r.GetCard(), r.GetEstimatedFare(); card != nil && card.GetHoldAmount() == nil {
		kept.Card = &onecabv1.Card{
			Customer:      card.GetCustomer(),
			PaymentMethod: card.GetPaymentMethod(),
			HoldAmount: &onecabv1.Money{
				CurrencyCode: fare.GetCurrencyCode(),
				AmountMinor:  (fare.GetAmountMinor()*(100+holdMarginPercent) + 99) / 100,
			},
		}
	}
	return Order{ID: NewID(city, r.GetRiderId(), r.GetIdempotencyKey()), Request: kept, Fingerprint: FingerprintOf(r)}
}

// Retries reports whether o asks for b again.
func (o Order) Retries(b *Booking) bool { return o.ID == b.ID && o.Fingerprint == b.Fingerprint }

// Book returns the first version of the booking.
func (o Order) Book(s Stamp, limits Limits) *Booking {
	b := &Booking{
		ID:           o.ID,
		Request:      o.Request,
		Fingerprint:  o.Fingerprint,
		Vector:       Vector{{s.Epoch, 1}},
		Base:         s.Epoch.base(),
		Created:      s.Time,
		CreatedEpoch: s.Epoch,
		Seniority:    s.Time,
		State:        Matching,
		MatchBy:      s.Time.Add(limits.Matching),
		Trace:        o.Trace,
		Change:       Change{ChangeBooked, s},
	}
	b.tagWrite()
	if o.Request.GetCard() != nil {
		b.Payment = &onecabv1.Payment{State: HoldRequested}
	}
	return b
}
