package booking

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func futureField(value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, 1000, protowire.BytesType), value))
}

func stored(t require.TestingT, b *Booking) *peerv1.Version {
	data, err := b.Encode()
	require.NoError(t, err)
	var v peerv1.Version
	require.NoError(t, proto.Unmarshal(data, &v))
	return &v
}

// edited returns b after a newer release has changed its stored form.
func edited(t require.TestingT, b *Booking, edit func(*peerv1.Version)) *Booking {
	v := stored(t, b)
	edit(v)
	data, err := proto.Marshal(v)
	require.NoError(t, err)
	b, err = Decode(data)
	require.NoError(t, err)
	return b
}

// parts names the messages of a version, but for its vector. It finds them by
// reflection, so a message that is added to Version is tested too.
func parts(t require.TestingT, v *peerv1.Version) map[string]protoreflect.Message {
	found := map[string]protoreflect.Message{}
	require.NoError(t, protorange.Range(v.ProtoReflect(), func(at protopath.Values) error {
		if m, ok := at.Index(-1).Value.Interface().(protoreflect.Message); ok {
			switch part := m.Interface().(type) {
			case *peerv1.Version_Writes:
			case *peerv1.Version_Turn: // a merge changes their order
				found[part.GetOfferId()] = m
			default:
				found[at.Path[1:].String()] = m
			}
		}
		return nil
	}))
	return found
}

// marked returns b with a future field in each of its parts.
func marked(t require.TestingT, b *Booking, mark string) *Booking {
	return edited(t, b, func(v *peerv1.Version) {
		for _, m := range parts(t, v) {
			m.SetUnknown(append(m.GetUnknown(), futureField(mark)...))
		}
	})
}

// marks returns the unknown fields of the parts of b that have any.
func marks(t require.TestingT, b *Booking) map[string]string {
	found := map[string]string{}
	for name, m := range parts(t, stored(t, b)) {
		if unknown := m.GetUnknown(); len(unknown) > 0 {
			found[name] = string(unknown)
		}
	}
	return found
}

func heldRide() *Booking {
	r := request("k")
	r.Card = &onecabv1.Card{PaymentMethod: "pm"}
	b := NewOrder("ayr", r, 0).Book(Stamp{Time: noon, Epoch: 101}, limits)
	return b.Paid(b.soon(101), HoldRequested, &onecabv1.Payment{State: Held, Held: euros(1200), ProviderId: "pi"})
}

func TestEveryWriteKeepsUnknownFields(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := marked(t, wander(t, heldRide(), 101), "new")
		want := marks(t, before)
		require.Contains(t, want, ".payment.held")

		b := wander(t, before, 202)
		b = b.Withdraw(b.soon(202)).Prevail(b.soon(202)).Retime(b.soon(202), limits.Offer, noon)
		b = b.Paid(b.soon(202), Held, &onecabv1.Payment{State: Voided, Held: euros(1200), ProviderId: "pi"})
		require.Subset(t, marks(t, b), want)
	})
}

func TestAMergeKeepsBothSidesUnknownFields(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		common := marked(t, wander(t, heldRide(), 101), "both")
		sides := map[*Booking]string{}
		side := func(epoch Epoch, mark string) *Booking {
			b := marked(t, wander(t, common.Prevail(common.soon(epoch)), epoch), mark)
			sides[b] = futureField(mark)
			return b
		}
		east, west := side(101, "east"), side(202, "west")
		s := Stamp{Time: at(5000), Epoch: 202}
		v := Merge(s, limits, east, west)
		got, winners, losers := marks(t, v.Result), marks(t, v.Winner), marks(t, v.Loser)
		require.Equal(t, got, marks(t, Merge(s, limits, west, east).Result))

		// What both had comes once, and the winner's comes last, where protobuf prefers it.
		for _, part := range []string{"", ".payment", ".payment.held"} {
			require.Equal(t, sides[v.Loser]+futureField("both")+sides[v.Winner], got[part], part)
		}
		for _, turn := range v.Result.Turns {
			want := winners[turn.OfferID]
			if _, had := losers[turn.OfferID]; had {
				want = sides[v.Loser] + want
			}
			require.Equal(t, want, got[turn.OfferID])
		}
		for _, part := range []string{".request", ".request.card", ".request.pickup", ".final_fare"} {
			require.Equal(t, winners[part], got[part], "the winner's %s stands whole", part)
		}
	})
}

func TestUnknownEnumValuesAreKept(t *testing.T) {
	b := edited(t, heldRide().under(101, cancel(ByRider)), func(v *peerv1.Version) {
		v.CancelReason, v.Payment.State, v.ChangeKind = 91, 92, 93
	})
	assert.EqualValues(t, 93, stored(t, b).GetChangeKind())
	assert.False(t, b.NeedsPayment(), "the provider is asked nothing about a state that is not understood")

	rewritten := stored(t, b.Prevail(b.soon(202)))
	assert.EqualValues(t, 91, rewritten.GetCancelReason())
	assert.EqualValues(t, 92, rewritten.GetPayment().GetState())
}
