package ledger_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestRecordsApplyOnceAndInOrder(t *testing.T) {
	east, west, _ := regions(t)
	id := east.book("ayr", "r1", "k")
	east.change(id, callOff)
	log := ledger.RecordsFromWire(ledger.RecordsToWire(east.Logs["east"]))

	assert.Equal(t, ledger.ErrBehind, west.try(ledger.NewApply(log[1:])))
	west.do(ledger.NewApply(log[:2]))
	west.do(ledger.NewApply(log))
	west.do(ledger.NewApply(log[:2]))
	assert.Equal(t, booking.Cancelled, west.get(id).State)
	assert.Equal(t, east.head(), west.Cursors["east"])
	assert.Len(t, west.Logs["east"], 3)
	assert.Equal(t, west.Cursors, ledger.CursorsFromWire(west.Cursors.Wire()))
}

func TestALargeBatchSpansRecords(t *testing.T) {
	east, west, _ := regions(t)
	var books []ledger.Command
	for i := range 1500 {
		books = append(books, &ledger.Book{Order: order("ayr", fmt.Sprint("r", i), "k")})
	}
	east.batch(books...)
	require.Greater(t, len(east.Logs["east"]), 2)
	for _, record := range east.Logs["east"] {
		for _, b := range ledger.ReadNews(record.Payload).Versions {
			require.Equal(t, record.At.Position, east.Entry(b.ID).Position, "a barrier would clear the wrong record")
		}
	}
	west.hear(east)
	assert.Len(t, west.Entries, len(books))
}

func TestAnUnreadableRecordBlocksNothing(t *testing.T) {
	east, west, _ := regions(t)
	lost, beside, after := east.book("ayr", "r1", "k"), east.book("ayr", "r2", "k"), east.book("ayr", "r3", "k")
	flaws, err := proto.Marshal(&peerv1.Payload{
		Versions:  [][]byte{{0xff}},
		Tenures:   []*peerv1.Tenure{{City: "bath", Epoch: 901}},
		Conflicts: []*onecabv1.Conflict{{Id: "undated"}},
	})
	require.NoError(t, err)
	log := east.Logs["east"]
	log[1].Payload, log[2].Payload = []byte{0xff}, append(flaws, log[2].Payload...)

	west.hear(east)
	assert.Equal(t, east.head(), west.Cursors["east"])
	assert.Nil(t, west.get(lost))
	assert.NotNil(t, west.get(beside))
	assert.NotNil(t, west.get(after))
	assert.Equal(t, "west", west.Tenures["bath"].Owner)
	assert.Empty(t, west.Conflicts)
	require.Len(t, west.Alarms, 2)
	assert.Equal(t, "east/2", west.Alarms[0].Subject)
	assert.Equal(t, ledger.AlarmUnreadable, west.Alarms[1].Kind)
	assert.Contains(t, west.Alarms[1].Message, "3 of its items")
}

func TestAPeerBehindTheTrimmedLogFetchesEverything(t *testing.T) {
	east, west, _ := regions(t)
	trimmed := east.book("ayr", "r1", "k")
	east.Trim(1)
	require.Equal(t, ledger.ErrBehind, west.read(east, 10))
	west.do(west.absorb(east))
	later := east.book("ayr", "r2", "k")
	west.hear(east)
	assert.NotNil(t, west.get(trimmed))
	assert.NotNil(t, west.get(later))
}

func TestARewrittenHistoryIsNoticed(t *testing.T) {
	for name, rewritten := range map[string]int{"shorter": 1, "as long": 2, "longer": 3} {
		t.Run(name, func(t *testing.T) {
			east, west, _ := regions(t)
			backup := east.Backup()
			east.change(east.book("ayr", "r1", "k"), callOff)
			west.hear(east)

			east.DB = backup
			for i := range rewritten {
				east.book("ayr", fmt.Sprint("other", i), "k")
			}
			assert.Equal(t, ledger.ErrDiverged, west.read(east, 10))
			if rewritten > 2 { // records that come by way of a third region are checked too
				assert.ErrorIs(t, west.try(ledger.NewApply(east.Logs["east"])), ledger.ErrDiverged)
			}
			assert.Len(t, west.Entries, 1)
		})
	}
}

func TestRecoveryKeepsTheLostTailAndWhatWasWrittenSince(t *testing.T) {
	east, west, _ := regions(t)
	forked := east.book("ayr", "r1", "k")
	backup := east.Backup()
	east.assign(forked, "d1")
	tail := east.book("ayr", "r2", "k")
	west.hear(east)

	east.DB, east.clock = backup, time.Second
	east.assign(forked, "d2") // counts the same writes again
	east.change(forked, ledger.Arrive("d2"))
	east.do(&ledger.RenewEpochs{})
	east.do(east.absorb(west))
	east.do(&ledger.RenewLog{Seen: west.Cursors["east"].Incarnation})
	assert.EqualValues(t, 201, east.Tenures["ayr"].Epoch)

	require.Equal(t, ledger.ErrBehind, west.read(east, 10))
	west.do(west.absorb(east))
	settle(east, west)
	assert.True(t, east.Entry(tail).Admitted)
	assert.Equal(t, "d2", west.get(forked).Driver())
	require.Len(t, east.Releases, 1)
	assert.Equal(t, "d1", east.Releases[0].Driver)
}
