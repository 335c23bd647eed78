package booking

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/wire/peerv1"
)

// Encode returns b in the form that is stored and replicated. It refuses what
// Decode would, so that no row is stored that cannot be read back.
func (b *Booking) Encode() ([]byte, error) {
	if flaw := b.flaw(); flaw != "" {
		return nil, fmt.Errorf("encode booking %q: %s", b.ID, flaw)
	}
	v := &peerv1.Version{
		City:           b.ID.City,
		Digest:         b.ID.Digest[:],
		Request:        b.Request,
		Fingerprint:    uint64(b.Fingerprint),
		Created:        b.Created.UnixMicro(),
		CreatedEpoch:   int32(b.CreatedEpoch),
		Seniority:      b.Seniority.UnixMicro(),
		State:          b.State,
		MatchBy:        b.MatchBy.UnixMicro(),
		Arrived:        b.Arrived,
		Began:          b.Began,
		FinalFare:      b.FinalFare,
		CancelReason:   b.Cancellation.Reason,
		CancelNote:     b.Cancellation.Note,
		CancelFee:      b.Cancellation.Fee,
		SupersededBy:   b.Cancellation.SupersededBy,
		Payment:        b.Payment,
		LostCard:       b.LostCard,
		Trace:          b.Trace,
		Lineage:        b.Lineage,
		RevisionBase:   b.Base,
		CancelRevision: b.CancelledFrom,
		ChangeKind:     b.Change.Kind,
		ChangeActor:    b.Change.Actor,
		ChangeEpoch:    int32(b.Change.Epoch),
		ChangeTime:     b.Change.Time.UnixMicro(),
	}
	if b.MayResume() {
		v.Silenced = b.Silenced.UnixMicro()
	}
	for _, w := range append(b.padding(), b.Vector...) {
		v.Vector = append(v.Vector, &peerv1.Version_Writes{Epoch: int32(w.Epoch), Count: w.Count})
	}
	for _, t := range b.Turns {
		turn := &peerv1.Version_Turn{
			OfferId: t.OfferID, Driver: t.Driver, Outcome: int32(t.Outcome), Epoch: int32(t.Epoch), Time: t.Time.UnixMicro(), Waited: t.Waited,
		}
		t.unknown.addTo(turn)
		v.Turns = append(v.Turns, turn)
	}
	b.unknown.addTo(v)
	return proto.Marshal(v)
}

// Decode reads what Encode wrote, in this release or another, and keeps the fields
// that it does not know. It refuses a version that the rules or the database could
// not hold, such as one in an unknown state, so that it cannot fail a whole batch.
func Decode(data []byte) (*Booking, error) {
	var v peerv1.Version
	if err := proto.Unmarshal(data, &v); err != nil {
		return nil, fmt.Errorf("decode a booking: %w", err)
	}
	if len(v.GetDigest()) != len(Digest{}) {
		return nil, errors.New("decode a booking: it has no ID")
	}
	b := &Booking{
		ID:            ID{v.GetCity(), Digest(v.GetDigest())},
		Request:       v.GetRequest(),
		Fingerprint:   Fingerprint(v.GetFingerprint()),
		Created:       fromMicros(v.GetCreated()),
		CreatedEpoch:  Epoch(v.GetCreatedEpoch()),
		Seniority:     fromMicros(v.GetSeniority()),
		State:         v.GetState(),
		MatchBy:       fromMicros(v.GetMatchBy()),
		Arrived:       v.GetArrived(),
		Began:         v.GetBegan(),
		FinalFare:     v.GetFinalFare(),
		Cancellation:  Cancellation{v.GetCancelReason(), v.GetCancelNote(), v.GetCancelFee(), v.GetSupersededBy()},
		Payment:       v.GetPayment(),
		LostCard:      v.GetLostCard(),
		Trace:         v.GetTrace(),
		Lineage:       v.GetLineage(),
		CancelledFrom: v.GetCancelRevision(),
		Change: Change{
			v.GetChangeKind(),
			Stamp{fromMicros(v.GetChangeTime()), Epoch(v.GetChangeEpoch()), v.GetChangeActor()},
		},
		unknown: unknownOf(&v),
	}
	switch {
	case b.State != UnderReview:
	case v.GetSilenced() != 0:
		b.Silenced = fromMicros(v.GetSilenced())
	case b.Change.Kind == ChangeUnderReview && b.Change.Actor == Dispatcher: // an older node stores no cause
		b.Silenced = b.Change.Time
	}
	for _, w := range v.GetVector() {
		if writes := (Writes{Epoch(w.GetEpoch()), w.GetCount()}); writes.isPadding() {
			b.Base = min(b.Base+writes.Count, maxPadding)
		} else {
			b.Vector = b.Vector.join(Vector{writes})
		}
	}
	b.Base = max(b.Base, v.GetRevisionBase())
	for _, t := range v.GetTurns() {
		b.Turns = append(b.Turns, Turn{t.GetOfferId(), t.GetDriver(), Outcome(t.GetOutcome()), Epoch(t.GetEpoch()), fromMicros(t.GetTime()), t.GetWaited(), unknownOf(t)})
	}
	if flaw := b.flaw(); flaw != "" {
		return nil, fmt.Errorf("decode booking %q: %s", b.ID, flaw)
	}
	return b, nil
}

// maxWrites is far beyond any ride, and keeps a revision from overflowing.
const maxWrites = 1 << 20

// flaw says why b is not a valid version, or returns "".
func (b *Booking) flaw() string {
	badWrites := func(w Writes) bool { return w.Epoch <= 0 || w.Count <= 0 || w.Count > maxWrites }
	badTurn := func(t Turn) bool {
		return BadName(t.Driver) || badTime(t.Time) || t.Outcome < Standing || t.Outcome > GaveUp
	}
	_, offered := b.StandingOffer()
	switch {
	case !b.IsOpen() && !b.HasEnded():
		return fmt.Sprintf("state %d is unknown", b.State)
	case b.Vector.Sum() <= 0 || b.Base > maxBase || b.Revision() <= 0 || slices.ContainsFunc(b.Vector, badWrites):
		return "its version vector is malformed"
	case BadName(b.ID.City) || BadName(b.Rider()) || BadName(b.Request.GetVehicleType()):
		return "its city, rider or vehicle type is malformed"
	case badTime(b.Created) || badTime(b.Seniority) || badTime(b.MatchBy) || badTime(b.Change.Time):
		return "a time is out of range"
	case slices.ContainsFunc(b.Turns, badTurn) || slices.ContainsFunc(b.Turns[:max(0, len(b.Turns)-1)], Turn.isLive):
		return "an offer is malformed"
	case (b.IsCab() || b.Began) && b.Driver() == "":
		return "it has a trip but no driver"
	case b.State == Cancelled && !offered:
		return ""
	case offered && b.State != Matching, b.Driver() != "" && b.State == Matching,
		b.Began != (b.State == InTrip || b.State == UnderReview || b.HasEnded()), b.Cancellation.Reason != 0:
		return "its state contradicts its history"
	}
	return ""
}

func badTime(t time.Time) bool { return t.Unix() < 0 || t.Year() > 9999 }

// BadName reports whether s is unfit for a key in the database.
func BadName(s string) bool { return s == "" || len(s) > 255 || strings.Contains(s, "\x00") }

func fromMicros(micros int64) time.Time { return time.UnixMicro(micros).UTC() }
