package storage_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

func TestACommitIsObservedAndAnnouncedBeforeItsCallerHears(t *testing.T) {
	onBoth(t, func(t *testing.T, db backend) {
		var observed int
		db.Ledger.Observe(func(c *ledger.Changes) { observed += len(c.Updates) })
		waiting, routes := db.hub.Watch(wake.Waiting("ayr")), db.hub.Watch(wake.Routes)
		errs := db.Ledger.CommitAll(t.Context(), []ledger.Command{book("bath", "ann"), book("ayr", "bob"), &ledger.TakeCity{City: "bath"}})
		assert.True(t, ledger.Fenced(errs[0]))
		assert.Equal(t, []error{nil, nil}, errs[1:])
		assert.Equal(t, 1, observed)
		assert.Equal(t, cities, db.Ledger.Tenures().OwnedBy("east"))
		assert.Len(t, waiting.Signal.(sched.Channel), 1)
		assert.Len(t, routes.Signal.(sched.Channel), 1)
	})
}

func TestALogContinuesOnlyFromItsOwnRecords(t *testing.T) {
	onBoth(t, func(t *testing.T, db backend) {
		ctx := t.Context()
		db.pass(time.Hour)
		db.commit(t, book("ayr", "ann"))
		log := must(db.Logs.Records(ctx, "east", ledger.Cursor{}))
		require.Len(t, log, 2)
		head := must(db.Logs.Cursor(ctx, "east"))
		assert.Equal(t, log[1].At, head)
		assert.Empty(t, must(db.Logs.Records(ctx, "east", head)))
		assert.WithinDuration(t, *db.now, must(db.Logs.LastWritten(ctx, "east")), 0)
		assert.Zero(t, must(db.Logs.LastWritten(ctx, "west")))

		for _, foreign := range []ledger.Cursor{{Position: 1, Tag: 7}, {Position: 2, Tag: 7}, {Position: 3}, {Incarnation: 1}} {
			_, err := db.Logs.Records(ctx, "east", foreign)
			assert.ErrorIs(t, err, ledger.ErrDiverged, foreign)
		}

		require.NoError(t, db.Logs.TrimLog(ctx, *db.now))
		_, err := db.Logs.Records(ctx, "east", ledger.Cursor{})
		assert.ErrorIs(t, err, ledger.ErrBehind)
		assert.Len(t, must(db.Logs.Records(ctx, "east", log[0].At)), 1)

		db.commit(t, &ledger.RenewLog{})
		_, err = db.Logs.Records(ctx, "east", head)
		assert.ErrorIs(t, err, ledger.ErrBehind)
	})
}

func TestALongLogIsReadInParts(t *testing.T) {
	onBoth(t, func(t *testing.T, db backend) {
		var books []ledger.Command
		for i := range 2500 {
			books = append(books, book("ayr", fmt.Sprint("rider", i)))
		}
		require.Equal(t, make([]error, len(books)), db.Ledger.CommitAll(t.Context(), books))
		var parts, versions int
		for at, more := (ledger.Cursor{}), true; more; parts++ {
			records := must(db.Logs.Records(t.Context(), "east", at))
			for _, r := range records {
				at, versions = r.At, versions+len(ledger.ReadNews(r.Payload).Versions)
			}
			more = storage.MayContinue(records)
		}
		assert.Equal(t, len(books), versions)
		assert.Greater(t, parts, 1)
	})
}

func TestAlarmsStayUntilTheyAreCleared(t *testing.T) {
	onBoth(t, func(t *testing.T, db backend) {
		ctx := t.Context()
		raised := func() []string { return must(db.Alarms.RaisedKinds(ctx, "A", "B", "C")) }
		for _, a := range []ledger.Alarm{{Kind: "A", Subject: "x"}, {Kind: "A", Subject: "x"}, {Kind: "B", Subject: "x"}, {Kind: "B", Subject: "y"}} {
			require.NoError(t, db.Alarms.RaiseAlarm(ctx, a))
		}
		assert.Equal(t, []string{"A", "B"}, raised())
		require.NoError(t, db.Alarms.ClearAlarms(ctx, "x", "A", "B"))
		assert.Equal(t, []string{"B"}, raised())
		require.NoError(t, db.Alarms.ClearAlarms(ctx, "", "B"))
		assert.Empty(t, raised())
	})
}

func TestOneNodeHoldsTheLeaseUntilItLapsesOrIsReleased(t *testing.T) {
	onBoth(t, func(t *testing.T, db backend) {
		const ttl = 3 * time.Second
		ctx := t.Context()
		holds := func(node string) bool { return must(db.Lease.RenewLease(ctx, node, ttl)) }
		assert.True(t, holds("a"))
		db.pass(ttl)
		assert.False(t, holds("b"))
		assert.Equal(t, ttl, must(db.Lease.Downtime(ctx)))
		db.pass(time.Millisecond)
		assert.True(t, holds("b"))
		require.NoError(t, db.Lease.ReleaseLease(ctx, "a"))
		assert.False(t, holds("a"))
		require.NoError(t, db.Lease.ReleaseLease(ctx, "b"))
		assert.True(t, holds("a"))
		db.pass(-time.Hour)
		assert.True(t, holds("b"), "a clock that went back would keep a dead node's lease")
	})
}
