package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func roundTrip(t require.TestingT, b *Booking) *Booking {
	data, err := b.Encode()
	require.NoError(t, err)
	decoded, err := Decode(data)
	require.NoError(t, err)
	return decoded
}

// requireSame compares every field, the messages among them by their content.
func requireSame(t require.TestingT, want, got *Booking) {
	split := func(b Booking) (Booking, proto.Message) {
		messages := &peerv1.Version{Request: b.Request, FinalFare: b.FinalFare, CancelFee: b.Cancellation.Fee, Payment: b.Payment, LostCard: b.LostCard}
		b.Request, b.FinalFare, b.Cancellation.Fee, b.Payment, b.LostCard = nil, nil, nil, nil, nil
		b.Turns = append([]Turn{}, b.Turns...)
		return b, messages
	}
	wantRest, wantMessages := split(*want)
	gotRest, gotMessages := split(*got)
	require.Equal(t, wantRest, gotRest)
	require.True(t, proto.Equal(wantMessages, gotMessages), "%v is not %v", gotMessages, wantMessages)
}

func TestCodecKeepsEveryField(t *testing.T) {
	r := request("k")
	r.Card, r.Metadata = &onecabv1.Card{Customer: "c", PaymentMethod: "pm"}, map[string]string{"seat": "child"}
	b := NewOrder("ayr", r, 10).Book(Stamp{noon, 101, "app"}, limits)
	b = b.Paid(Stamp{noon, 101, "payments"}, HoldRequested, &onecabv1.Payment{State: Held, Held: euros(900)}).under(202, assign("d1"), arrive("d1"))
	b = b.cancel(Stamp{at(9), 202, "desk"}, Cancellation{Duplicate, "booked twice", euros(300), "bath-x"})
	b.Seniority, b.LostCard, b.Trace = at(-5), r.GetCard(), "00-trace"
	requireSame(t, b, roundTrip(t, b))

	rapid.Check(t, func(t *rapid.T) {
		b := wander(t, wander(t, booked("ayr", "k", 101, 0), 101), 202)
		requireSame(t, b, roundTrip(t, b))
	})
}

func TestDecodeRefusesDamage(t *testing.T) {
	sound, err := booked("ayr", "k", 101, 0).under(101, offer("d1"), decline("d1"), assign("d2")).Encode()
	require.NoError(t, err)
	type version = *peerv1.Version
	for _, c := range []struct {
		want   string
		damage func(version)
	}{
		{"no ID", func(v version) { v.Digest = v.Digest[1:] }},
		{"state 9 is unknown", func(v version) { v.State = 9 }},
		{"vector", func(v version) { v.Vector = nil }},
		{"vector", func(v version) { v.Vector = append(v.Vector, &peerv1.Version_Writes{Epoch: 202, Count: -1}) }},
		{"vector", func(v version) { v.Vector[0].Count = 1<<31 - 1 }},
		{"rider", func(v version) { v.Request = nil }},
		{"city", func(v version) { v.City = "a\x00b" }},
		{"time", func(v version) { v.Created = -1 }},
		{"time", func(v version) { v.Seniority = 1 << 62 }},
		{"offer", func(v version) { v.Turns[0].Outcome = 99 }},
		{"offer", func(v version) { v.Turns[0].Outcome = int32(Accepted) }},
		{"no driver", func(v version) { v.Turns = nil }},
		{"contradicts", func(v version) { v.State = Matching }},
		{"contradicts", func(v version) { v.State = Completed }},
		{"contradicts", func(v version) { v.Began = true }},
		{"contradicts", func(v version) { v.CancelReason = ByRider }},
		{"contradicts", func(v version) { v.State, v.Turns[1].Outcome = Cancelled, int32(Standing) }},
	} {
		var v peerv1.Version
		require.NoError(t, proto.Unmarshal(sound, &v))
		c.damage(&v)
		damaged, err := proto.Marshal(&v)
		require.NoError(t, err)
		_, err = Decode(damaged)
		assert.ErrorContains(t, err, c.want)
	}
}

func TestEncodeRefusesWhatDecodeWould(t *testing.T) {
	_, err := booked("ayr", "k", 101, 0).under(101, offer("d\x00")).Encode()
	assert.ErrorContains(t, err, "an offer is malformed")
}

// Whatever a peer sends, the rules can judge it and the result can be stored.
func FuzzDecode(f *testing.F) {
	ours := booked("ayr", "k", 101, 0).under(101, assign("d1"))
	for _, b := range []*Booking{ours, ours.under(202, giveUp("d1"), board("d2")), ours.under(202, arrive("d1"), cancel(NoShow))} {
		data, err := b.Encode()
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		theirs, err := Decode(data)
		if err != nil {
			require.Nil(t, theirs)
			return
		}
		requireSame(t, theirs, roundTrip(t, theirs))
		s := Stamp{Time: at(500), Epoch: 303}
		verdict := Merge(s, limits, ours, theirs)
		require.NotNil(t, verdict.View("east"))
		require.True(t, roundTrip(t, verdict.Result.Expire(s, limits, noon)).Vector.Covers(theirs.Vector))
	})
}
