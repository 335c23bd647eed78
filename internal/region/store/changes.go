package store

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// queueChanges queues the statements that store a region's changes.
func queueChanges(b *pgx.Batch, region string, c *ledger.Changes) error {
	entries, err := entryRows(c)
	if err != nil {
		return err
	}
	conflicts, err := conflictRows(c.Conflicts)
	if err != nil {
		return err
	}
	for _, city := range c.Lost {
		queueDisown(b, city)
	}
	tenureTable.queueWith(b, slices.Collect(maps.Values(c.Tenures)), upsertTenures)
	splitTable.queueWith(b, c.Splits, upsertSplits)
	releaseTable.queueWith(b, c.Releases, upsertReleases)
	unloggedTable.queueWith(b, c.Unlogged, insertUnlogged)
	conflictTable.queueWith(b, conflicts, upsertConflicts)
	for peer, at := range c.Cursors {
		if peer != region {
			b.Queue(`INSERT INTO cursors (region, incarnation, position, tag) VALUES ($1, $2, $3, $4)
				ON CONFLICT (region) DO UPDATE SET (incarnation, position, tag) = ($2, $3, $4)`,
				peer, at.Incarnation, at.Position, at.Tag)
		}
	}
	for peer, until := range c.Fetching {
		b.Queue(`INSERT INTO cursors (region, fetching_until) VALUES ($1, $2) ON CONFLICT (region) DO UPDATE SET fetching_until = $2`,
			peer, zeronull.Timestamptz(until))
	}
	for _, a := range c.Alarms {
		b.Queue(raiseAlarm, a.Kind, a.Subject, a.Message)
	}
	leaving, staying, created := inWritingOrder(entries)
	queueUpdates(b, leaving)
	queueUpdates(b, staying)
	if changesLedger(c) {
		queueAppend(b, c.After.Cursors[region], c, created)
	}
	return nil
}

// changesLedger reports whether a batch changed anything that a later one could read.
func changesLedger(c *ledger.Changes) bool { return c.ChangesState() || len(c.Updates) > 0 }

// queueAppend appends the records, inserts the new entries and moves the log head. That is
// all that a batch of new bookings writes, and one statement costs less than three.
func queueAppend(b *pgx.Batch, head ledger.Cursor, c *ledger.Changes, created []entryRow) {
	var s statement
	s.add(`WITH records AS (INSERT INTO log (` + recordTable.names(``) + `, stored_at) `)
	recordTable.addSelect(&s, c.Records)
	s.add(`, ?)`, c.Time)
	if len(created) > 0 {
		s.add(`, created AS (`)
		createdEntryTable.addInsert(&s, `bookings`, created)
		s.add(`)`)
	}
	// The stamp is for nodes of release 0da7907, which trust what they remember of the
	// region until it changes.
	s.add(` UPDATE cursors SET (incarnation, position, tag, stamp) = (?, ?, ?, ?) WHERE own`,
		head.Incarnation, head.Position, head.Tag, rand.Int64())
	s.queue(b)
}

var recordTable = columns[ledger.Record]{
	col("region", "text", func(r ledger.Record) string { return r.Region }),
	col("incarnation", "int", func(r ledger.Record) int32 { return r.At.Incarnation }),
	col("position", "bigint", func(r ledger.Record) int64 { return r.At.Position }),
	col("tag", "bigint", func(r ledger.Record) int64 { return r.At.Tag }),
	col("previous_tag", "bigint", func(r ledger.Record) int64 { return r.PreviousTag }),
	col("written_at", "timestamptz", func(r ledger.Record) time.Time { return r.Written }),
	col("payload", "bytea", func(r ledger.Record) []byte { return r.Payload }),
}

var (
	tenureTable = columns[ledger.Tenure]{
		col("city", "text", func(t ledger.Tenure) string { return t.City }),
		col("epoch", "int", func(t ledger.Tenure) int32 { return int32(t.Epoch) }),
		col("owner", "text", func(t ledger.Tenure) string { return t.Owner }),
		col("taken_from", "text", func(t ledger.Tenure) string { return t.TakenFrom }),
		col("since", "timestamptz", func(t ledger.Tenure) time.Time { return t.Since }),
		col("frozen_until", "timestamptz", func(t ledger.Tenure) zeronull.Timestamptz { return zeronull.Timestamptz(t.FrozenUntil) }),
	}
	upsertTenures = `INSERT INTO tenures (` + tenureTable.names(``) + `) SELECT * FROM given
		ON CONFLICT (city) DO UPDATE SET (` + tenureTable.names(``) + `) = (` + tenureTable.names(`excluded.`) + `)`
)

var (
	splitTable = columns[ledger.Split]{
		col("city", "text", func(s ledger.Split) string { return s.City }),
		col("epoch", "int", func(s ledger.Split) int32 { return int32(s.Epoch) }),
		col("former", "text", func(s ledger.Split) string { return s.Former }),
		col("taker", "text", func(s ledger.Split) string { return s.Taker }),
		col("began_at", "timestamptz", func(s ledger.Split) time.Time { return s.Began }),
		col("healed_at", "timestamptz", func(s ledger.Split) zeronull.Timestamptz { return zeronull.Timestamptz(s.Healed) }),
	}
	// A split can begin and heal in one batch.
	upsertSplits = `INSERT INTO splits (` + splitTable.names(``) + `)
		SELECT DISTINCT ON (city, epoch) * FROM given ORDER BY city, epoch, healed_at NULLS LAST
		ON CONFLICT (city, epoch) DO UPDATE SET healed_at = excluded.healed_at`
)

var (
	releaseTable = columns[booking.Release]{
		col("driver", "text", func(r booking.Release) string { return r.Driver }),
		col("booking", "text", func(r booking.Release) string { return r.Booking }),
		col("reason", "smallint", func(r booking.Release) int16 { return int16(r.Reason) }),
		col("released_at", "timestamptz", func(r booking.Release) time.Time { return r.Time }),
	}
	// Only each driver's latest release is kept.
	upsertReleases = `INSERT INTO releases AS r (` + releaseTable.names(``) + `)
		SELECT DISTINCT ON (driver) * FROM given ORDER BY driver, released_at DESC
		ON CONFLICT (driver) DO UPDATE SET (booking, reason, released_at) = (excluded.booking, excluded.reason, excluded.released_at)
		WHERE excluded.released_at >= r.released_at`
)

var (
	unloggedTable = columns[ledger.UnloggedWrite]{
		col("city", "text", func(w ledger.UnloggedWrite) string { return w.ID.City }),
		col("epoch", "int", func(w ledger.UnloggedWrite) int32 { return int32(w.Split) }),
		col("digest", "uuid", func(w ledger.UnloggedWrite) [16]byte { return w.ID.Digest }),
	}
	insertUnlogged = `INSERT INTO unlogged_writes (` + unloggedTable.names(``) + `) SELECT * FROM given ON CONFLICT DO NOTHING`
)

type conflictRow struct {
	*onecabv1.Conflict
	encoded []byte
}

var (
	conflictTable = columns[conflictRow]{
		col("id", "text", conflictRow.GetId),
		col("city", "text", conflictRow.GetCityId),
		col("decided_at", "timestamptz", func(c conflictRow) time.Time { return c.GetDecideTime().AsTime() }),
		col("needs_operator", "bool", conflictRow.GetNeedsOperator),
		col("conflict", "bytea", func(c conflictRow) []byte { return c.encoded }),
	}
	// A closed conflict stays closed, whichever version arrives last.
	upsertConflicts = `INSERT INTO conflicts AS c (` + conflictTable.names(``) + `)
		SELECT DISTINCT ON (id) * FROM given ORDER BY id, needs_operator
		ON CONFLICT (id) DO UPDATE SET (needs_operator, conflict) = (excluded.needs_operator, excluded.conflict)
		WHERE c.needs_operator`
)

func conflictRows(conflicts []*onecabv1.Conflict) ([]conflictRow, error) {
	rows := make([]conflictRow, len(conflicts))
	for i, c := range conflicts {
		encoded, err := proto.Marshal(c)
		if err != nil {
			return nil, err
		}
		rows[i] = conflictRow{c, encoded}
	}
	return rows, nil
}
