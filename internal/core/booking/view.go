package booking

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var paidElsewhere = &onecabv1.Payment{State: onecabv1.PaymentState_PAYMENT_STATE_NONE}

// View returns the booking as clients see it. It shares b's immutable parts.
func (b *Booking) View() *onecabv1.Booking {
	return &onecabv1.Booking{
		Id:             b.ID.String(),
		RiderId:        b.Rider(),
		CityId:         b.ID.City,
		State:          b.State,
		DriverId:       b.Driver(),
		CancelReason:   b.Cancellation.Reason,
		CancelNote:     b.Cancellation.Note,
		CancelFee:      b.Cancellation.Fee,
		SupersededBy:   b.Cancellation.SupersededBy,
		Revision:       b.Revision(),
		CreateTime:     timestamppb.New(b.Created),
		UpdateTime:     timestamppb.New(b.Change.Time),
		IdempotencyKey: b.Request.GetIdempotencyKey(),
		Pickup:         b.Request.GetPickup(),
		Dropoff:        b.Request.GetDropoff(),
		VehicleType:    b.Request.GetVehicleType(),
		EstimatedFare:  b.Request.GetEstimatedFare(),
		Card:           b.Request.GetCard(),
		Metadata:       b.Request.GetMetadata(),
		Payment:        b.paymentView(),
		FinalFare:      b.FinalFare,
	}
}

// DriverView returns the booking as its driver sees it: without the rider's
// card and key, or what the payment provider said of them.
func (b *Booking) DriverView() *onecabv1.Booking {
	view := b.View()
	p := view.GetPayment()
	view.IdempotencyKey, view.Card = "", nil
	view.Payment = &onecabv1.Payment{State: p.GetState(), Held: p.GetHeld(), Captured: p.GetCaptured(), Outstanding: p.GetOutstanding()}
	return view
}

// ViewFor is DriverView for the answer to a driver's call. One who declined or
// lost the ride learns neither who has it now nor what it came to.
func (b *Booking) ViewFor(driver string) *onecabv1.Booking {
	view := b.DriverView()
	if driver != b.Driver() {
		view.DriverId, view.FinalFare, view.CancelFee, view.CancelNote = "", nil, nil, ""
		view.Payment.Captured, view.Payment.Outstanding = nil, nil
	}
	return view
}

// OfferView returns the standing offer as its driver sees it, or nil.
func (b *Booking) OfferView() *onecabv1.Offer {
	offer, ok := b.StandingOffer()
	if !ok {
		return nil
	}
	return &onecabv1.Offer{
		Id:            offer.OfferID,
		BookingId:     b.ID.String(),
		Pickup:        b.Request.GetPickup(),
		Dropoff:       b.Request.GetDropoff(),
		EstimatedFare: b.Request.GetEstimatedFare(),
		ExpireTime:    timestamppb.New(offer.Time),
	}
}

// View returns the release as its driver sees it, or nil for the zero Release.
func (r Release) View() *onecabv1.Released {
	if r.Booking == "" {
		return nil
	}
	return &onecabv1.Released{BookingId: r.Booking, Reason: r.Reason, ReleaseTime: timestamppb.New(r.Time)}
}

// View returns the verdict as operators see it. Its ID names the version that
// it wrote, which no other verdict can have written.
func (v Verdict) View(region string) *onecabv1.Conflict {
	outcome := onecabv1.ConflictOutcome_CONFLICT_OUTCOME_REMATCHED
	switch {
	case v.Rule == ForkRule:
		outcome = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_MERGED
	case v.Result.State == Cancelled:
		outcome = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_CANCELLED
	case v.Result.State == UnderReview:
		outcome = onecabv1.ConflictOutcome_CONFLICT_OUTCOME_UNDER_REVIEW
	}
	return &onecabv1.Conflict{
		Id:            v.Result.WriteID(),
		CityId:        v.Result.ID.City,
		Rule:          v.Rule,
		Outcome:       outcome,
		Explanation:   v.Why,
		Winner:        v.Winner.View(),
		Loser:         v.Loser.View(),
		WinnerEpoch:   int32(v.Winner.Change.Epoch),
		LoserEpoch:    int32(v.Loser.Change.Epoch),
		Region:        region,
		Epoch:         int32(v.Result.Change.Epoch),
		DecideTime:    timestamppb.New(v.Result.Change.Time),
		NeedsOperator: v.NeedsOperator,
	}
}
