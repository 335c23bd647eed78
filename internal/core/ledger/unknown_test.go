package ledger_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func futureField(value string) []byte {
	return protowire.AppendString(protowire.AppendTag(nil, 1000, protowire.BytesType), value)
}

// asNewerRelease is a write that adds a field which this build does not know.
func asNewerRelease(value string) ledger.Transition {
	return func(b *booking.Booking, s booking.Stamp, _ booking.Limits) (*booking.Booking, error) {
		data, err := b.Prevail(s).Encode()
		if err != nil {
			return nil, err
		}
		return booking.Decode(append(data, futureField(value)...))
	}
}

func TestUnknownFieldsSurviveLogsPagesRivalsAndTheHeal(t *testing.T) {
	east, west, north := regions(t)
	id := east.book("ayr", "r1", "k")
	west.hear(east)
	west.do(&ledger.TakeCity{City: "ayr"})
	east.change(id, asNewerRelease("from east"))
	west.change(id, asNewerRelease("from west"))

	// West learns of the other side only from north's page, where it is a rival.
	north.hear(west, east)
	require.Len(t, north.Entry(id).Rivals, 1)
	west.do(west.absorb(north))
	settle(east, west, north)
	west.change(id, callOff)
	settle(east, west, north)

	for _, r := range []*region{east, west, north} {
		require.Equal(t, booking.Cancelled, r.get(id).State)
		data, err := r.get(id).Encode()
		require.NoError(t, err)
		assert.Equal(t, 1, bytes.Count(data, futureField("from east")), r.Name)
		assert.Equal(t, 1, bytes.Count(data, futureField("from west")), r.Name)
	}
}

func TestClosingAConflictKeepsItsUnknownFields(t *testing.T) {
	east, _, _ := regions(t)
	conflict := &onecabv1.Conflict{Id: "c", CityId: "ayr", NeedsOperator: true}
	conflict.ProtoReflect().SetUnknown(futureField("new"))
	changes, _, err := east.Execute(east.DB, []ledger.Command{&ledger.CloseConflict{Conflict: conflict, Actor: "desk"}})
	require.NoError(t, err)

	var logged peerv1.Payload
	require.NoError(t, proto.Unmarshal(changes.Records[0].Payload, &logged))
	assert.Equal(t, "desk", logged.GetConflicts()[0].GetClosedBy())
	assert.EqualValues(t, futureField("new"), logged.GetConflicts()[0].ProtoReflect().GetUnknown())
}
