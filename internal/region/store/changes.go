package store

import (
	"cmp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// writing is a batch's changes on their way to the database.
type writing struct {
	*ledger.Changes
	region string
	stamp  int64 // for the log head, if it restamps
}

func (c *writing) restamps() bool { return c.ChangesState() || len(c.Updates) > 0 }

// queue queues the statements that store the batch. The last moves the log head,
// on any conditions that provided adds.
func (c *writing) queue(b *pgx.Batch, provided func(*statement)) error {
	for _, city := range c.Lost {
		// What ledger.Entry.Disowned does, for the entries where it matters: those
		// that have a deadline, are under review or have a payment to settle.
		const disown = `UPDATE bookings SET admitted = false, contested = false, unsettled = true,
			due_at = NULL, pay_at = NULL, waiting_for = NULL, position = 0 WHERE city = $1 AND `
		b.Queue(disown+`due_at IS NOT NULL`, city)
		b.Queue(disown+`state = 5`, city)
		b.Queue(disown+`pay_at IS NOT NULL`, city)
	}
	for _, t := range c.Tenures {
		b.Queue(`INSERT INTO tenures AS t VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (city)
			DO UPDATE SET (epoch, owner, taken_from, since, frozen_until) = ($2, $3, $4, $5, $6)`,
			t.City, int32(t.Epoch), t.Owner, t.TakenFrom, t.Since, zeronull.Timestamptz(t.FrozenUntil))
	}
	for _, split := range c.Splits {
		b.Queue(`INSERT INTO splits VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (city, epoch) DO UPDATE SET healed_at = $6`,
			split.City, int32(split.Epoch), split.Former, split.Taker, split.Began, zeronull.Timestamptz(split.Healed))
	}
	for region, at := range c.Cursors {
		if region != c.region {
			b.Queue(`INSERT INTO cursors (region, incarnation, position, tag) VALUES ($1, $2, $3, $4)
				ON CONFLICT (region) DO UPDATE SET (incarnation, position, tag) = ($2, $3, $4)`,
				region, at.Incarnation, at.Position, at.Tag)
		}
	}
	for peer, until := range c.Fetching {
		b.Queue(`INSERT INTO cursors (region, fetching_until) VALUES ($1, $2) ON CONFLICT (region) DO UPDATE SET fetching_until = $2`,
			peer, zeronull.Timestamptz(until))
	}
	for _, a := range c.Alarms {
		b.Queue(raiseAlarm, a.Kind, a.Subject, a.Message)
	}
	queueReleases(b, c.Releases)
	queueUnlogged(b, c.Unlogged)
	leaving, staying, created := inWritingOrder(c.Updates)
	return cmp.Or(queueConflicts(b, c.Conflicts), queueUpdates(b, c.Changes, leaving), queueUpdates(b, c.Changes, staying),
		c.queueAppend(b, provided, created))
}

// queueAppend moves the log head and, only if that returns a row, appends the
// records and inserts the new entries.
func (c *writing) queueAppend(b *pgx.Batch, provided func(*statement), created []*ledger.Update) (err error) {
	if !c.restamps() {
		return nil
	}
	var s statement
	head := c.After.Cursors[c.region]
	s.add(`WITH head AS (UPDATE cursors SET (incarnation, position, tag, stamp) = (?, ?, ?, ?) WHERE own`,
		head.Incarnation, head.Position, head.Tag, c.stamp)
	provided(&s)
	type record = ledger.Record
	s.add(` RETURNING 1), records AS (INSERT INTO log (`+recordColumns+`, stored_at)
		SELECT unnest(?::text[]), unnest(?::int[]), unnest(?::bigint[]), unnest(?::bigint[]), unnest(?::bigint[]),
			unnest(?::timestamptz[]), unnest(?::bytea[]), ? FROM head)`,
		column(c.Records, func(r record) string { return r.Region }),
		column(c.Records, func(r record) int32 { return r.At.Incarnation }),
		column(c.Records, func(r record) int64 { return r.At.Position }),
		column(c.Records, func(r record) int64 { return r.At.Tag }),
		column(c.Records, func(r record) int64 { return r.PreviousTag }),
		column(c.Records, func(r record) time.Time { return r.Written }),
		column(c.Records, func(r record) []byte { return r.Payload }),
		c.Time)
	if len(created) > 0 {
		s.add(`, created AS (`)
		err = insertEntries(&s, c.Changes, created)
		s.add(` WHERE EXISTS (SELECT FROM head))`)
	}
	s.add(` SELECT FROM head`)
	s.queue(b)
	return err
}

func queueReleases(b *pgx.Batch, releases []booking.Release) {
	if len(releases) == 0 {
		return
	}
	type release = booking.Release
	b.Queue(`INSERT INTO releases AS r
		SELECT DISTINCT ON (driver) * FROM unnest($1::text[], $2::text[], $3::smallint[], $4::timestamptz[])
			AS u (driver, booking, reason, released_at) ORDER BY driver, released_at DESC
		ON CONFLICT (driver) DO UPDATE
		SET (booking, reason, released_at) = (excluded.booking, excluded.reason, excluded.released_at)
		WHERE excluded.released_at >= r.released_at`,
		column(releases, func(r release) string { return r.Driver }),
		column(releases, func(r release) string { return r.Booking }),
		column(releases, func(r release) int16 { return int16(r.Reason) }),
		column(releases, func(r release) time.Time { return r.Time }))
}

func queueUnlogged(b *pgx.Batch, writes []ledger.UnloggedWrite) {
	if len(writes) == 0 {
		return
	}
	type write = ledger.UnloggedWrite
	b.Queue(`INSERT INTO unlogged_writes SELECT * FROM unnest($1::text[], $2::int[], $3::uuid[]) ON CONFLICT DO NOTHING`,
		column(writes, func(w write) string { return w.ID.City }),
		column(writes, func(w write) int32 { return int32(w.Split) }),
		column(writes, func(w write) [16]byte { return w.ID.Digest }))
}

// queueConflicts stores verdicts. A closed one stays closed, whichever arrives last.
func queueConflicts(b *pgx.Batch, conflicts []*onecabv1.Conflict) (failed error) {
	if len(conflicts) == 0 {
		return nil
	}
	type conflict = *onecabv1.Conflict
	b.Queue(`INSERT INTO conflicts AS c
		SELECT DISTINCT ON (id) * FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::bool[], $5::bytea[])
			AS u (id, city, decided_at, needs_operator, conflict) ORDER BY id, needs_operator
		ON CONFLICT (id) DO UPDATE SET (needs_operator, conflict) = (excluded.needs_operator, excluded.conflict)
		WHERE c.needs_operator`,
		column(conflicts, func(c conflict) string { return c.GetId() }),
		column(conflicts, func(c conflict) string { return c.GetCityId() }),
		column(conflicts, func(c conflict) time.Time { return c.GetDecideTime().AsTime() }),
		column(conflicts, func(c conflict) bool { return c.GetNeedsOperator() }),
		column(conflicts, func(c conflict) []byte {
			data, err := proto.Marshal(c)
			failed = cmp.Or(failed, err)
			return data
		}))
	return failed
}
