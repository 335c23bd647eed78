package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

const entryColumns = `version, rivals, admitted, contested, due_at, pay_at, position, trail`

func scanEntry(row pgx.CollectableRow) (ledger.Entry, error) { return scanEntryAnd(row) }

func scanEntryAnd(row pgx.CollectableRow, more ...any) (e ledger.Entry, err error) {
	var version, rivals pgtype.DriverBytes // valid until the next row; decoding copies
	due, payAt := (*zeronull.Timestamptz)(&e.Due), (*zeronull.Timestamptz)(&e.PayAt)
	if err := row.Scan(append([]any{&version, &rivals, &e.Admitted, &e.Contested, due, payAt, &e.Position, (*[]byte)(&e.Trail)}, more...)...); err != nil {
		return e, err
	}
	if e.Booking, err = booking.Decode(version); err == nil && rivals != nil {
		news := ledger.ReadNews(rivals)
		e.Rivals, err = news.Versions, cmp.Or(news.Flaws...)
	}
	if err != nil {
		return e, fmt.Errorf("%w: %w", ledger.ErrBadData, err)
	}
	return e, nil
}

// queueEntries queues a query that appends the entries under some keys, if any are given.
func queueEntries(b *pgx.Batch, keys ledger.Keys, entries *[]ledger.Entry) {
	var (
		s     statement
		union string
	)
	ask := func(condition string, keys any, count int) {
		if count > 0 {
			s.add(union+`SELECT `+entryColumns+` FROM bookings WHERE `+condition+` = ANY (?)`, keys)
			union = ` UNION ALL `
		}
	}
	ask(`digest`, keys.Digests, len(keys.Digests))
	ask(`active AND rider`, keys.Riders, len(keys.Riders))
	ask(`engaged AND driver`, keys.Drivers, len(keys.Drivers))
	if len(s.args) > 0 {
		s.queue(b).Query(func(rows pgx.Rows) (err error) {
			*entries, err = pgx.AppendRows(*entries, rows, scanEntry)
			return err
		})
	}
}

// entryRow is an update on its way to the table of bookings.
type entryRow struct {
	*ledger.Update
	version, rivals []byte // After's, encoded
}

func entryRows(c *ledger.Changes) (rows []entryRow, err error) {
	rows = make([]entryRow, len(c.Updates))
	for i := range rows {
		r := &rows[i]
		r.Update = &c.Updates[i]
		if r.version, err = c.Encode(r.After.Booking); err != nil {
			return nil, err
		}
		if r.rivals, err = encodeRivals(r.After.Rivals); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

var (
	// entryAdmission are the columns that depend on whether the region has admitted an entry.
	entryAdmission = columns[entryRow]{
		col("admitted", "bool", func(r entryRow) bool { return r.After.Admitted }),
		col("contested", "bool", func(r entryRow) bool { return r.After.Contested }),
		col("unsettled", "bool", func(r entryRow) bool { return r.After.Unsettled() }),
		col("position", "bigint", func(r entryRow) int64 { return r.After.Position }),
		col("due_at", "timestamptz", func(r entryRow) zeronull.Timestamptz { return zeronull.Timestamptz(r.After.Due) }),
		col("pay_at", "timestamptz", func(r entryRow) zeronull.Timestamptz { return zeronull.Timestamptz(r.After.PayAt) }),
		col("waiting_for", "text", func(r entryRow) zeronull.Text { return zeronull.Text(waitingFor(&r.After)) }),
	}
	// entryData are the columns that both an insert and an update simply set.
	entryData = slices.Concat(entryAdmission, columns[entryRow]{
		col("created_at", "timestamptz", func(r entryRow) time.Time { return r.After.Booking.Created }),
		col("state", "smallint", func(r entryRow) int16 { return int16(r.After.Booking.State) }),
		col("active", "bool", func(r entryRow) bool { return r.After.Booking.IsActive() }),
		col("engaged", "bool", func(r entryRow) bool { return r.After.Booking.Engaged() != "" }),
		col("driver", "text", func(r entryRow) zeronull.Text {
			return zeronull.Text(cmp.Or(r.After.Booking.Engaged(), r.After.Booking.Driver()))
		}),
		col("version", "bytea", func(r entryRow) []byte { return r.version }),
		col("rivals", "bytea", func(r entryRow) []byte { return r.rivals }),
		col("trail", "bytea", func(r entryRow) []byte { return r.After.Trail }),
	})
	entryKeyAndRevision = columns[entryRow]{
		col("digest", "uuid", func(r entryRow) booking.Digest { return r.After.Booking.ID.Digest }),
		col("city", "text", func(r entryRow) string { return r.After.Booking.ID.City }),
		col("revision", "int", func(r entryRow) int32 { return r.After.Booking.StoredSum() }),
	}
	createdEntryTable = slices.Concat(entryKeyAndRevision, entryData, columns[entryRow]{
		col("rider", "text", func(r entryRow) string { return r.After.Booking.Rider() }),
	})
	updatedEntryTable = slices.Concat(entryKeyAndRevision, entryData, columns[entryRow]{
		col("expected", "int", func(r entryRow) int32 { return r.Before.Booking.StoredSum() }),
	})
	// updateEntries compares and sets. An unexpected revision becomes NULL, which the column
	// refuses, so the transaction fails before the COMMIT that is already on its way.
	updateEntries = `UPDATE bookings b SET (revision, ` + entryData.names(``) + `) =
		(CASE WHEN b.revision = given.expected THEN given.revision END, ` + entryData.names(`given.`) + `)
		FROM given WHERE b.digest = given.digest AND b.city = given.city`
)

func queueUpdates(b *pgx.Batch, rows []entryRow) { updatedEntryTable.queueWith(b, rows, updateEntries) }

// queueDisown does ledger.Disown to a whole city inside the database, which takes half as
// long as reading the entries out. All of them get the same values, so those are taken from
// an example. There is a statement for each index of unfinished bookings.
func queueDisown(b *pgx.Batch, city string) {
	example := ledger.Entry{Booking: &booking.Booking{State: booking.Matching}, Admitted: true}
	disowned := []entryRow{{Update: &ledger.Update{After: example.Disowned()}}}
	for _, unfinished := range []string{isActive, isInReview, `pay_at IS NOT NULL`} {
		var s statement
		s.add(`UPDATE bookings SET (` + entryAdmission.names(``) + `) = (`)
		entryAdmission.addSelect(&s, disowned)
		s.add(`) WHERE city = ? AND admitted AND `+unfinished, city)
		s.queue(b)
	}
}

// inWritingOrder sorts rows. A partial unique index cannot be deferred, so the
// rows that leave a rider's or a driver's place go before those that take one.
func inWritingOrder(rows []entryRow) (leaving, staying, created []entryRow) {
	for _, r := range rows {
		before, after := placesOf(&r.Before), placesOf(&r.After)
		switch {
		case r.Before.Booking == nil:
			created = append(created, r)
		case !before.exceeds(after):
			staying = append(staying, r)
		case !after.exceeds(before):
			leaving = append(leaving, r)
		default: // it swaps one place for another, so it first leaves both indexes
			outside := r.After.Disowned()
			leaving = append(leaving, entryRow{&ledger.Update{Before: r.Before, After: outside}, r.version, r.rivals})
			staying = append(staying, entryRow{&ledger.Update{Before: outside, After: r.After}, r.version, r.rivals})
		}
	}
	// Sorted like the indexes by time, new rows are appended to them, which leaves full pages.
	slices.SortFunc(created, func(x, y entryRow) int {
		a, b := x.After.Booking, y.After.Booking
		return cmp.Or(a.Created.Compare(b.Created), bytes.Compare(a.ID.Digest[:], b.ID.Digest[:]))
	})
	return leaving, staying, created
}

// places are what an entry holds in the two unique indexes.
type places struct {
	rider  bool
	driver string
}

func placesOf(e *ledger.Entry) (p places) {
	if p.rider = e.Admitted && e.Booking.IsActive(); p.rider {
		p.driver = e.Booking.Driver()
	}
	return p
}

func (p places) exceeds(other places) bool {
	return p.rider && !other.rider || p.driver != "" && p.driver != other.driver
}

func waitingFor(e *ledger.Entry) string {
	if e.Admitted && e.Booking.IsWaiting() {
		return e.Booking.Request.GetVehicleType()
	}
	return ""
}

func encodeRivals(rivals []*booking.Booking) ([]byte, error) {
	if len(rivals) == 0 {
		return nil, nil
	}
	var payload peerv1.Payload
	for _, b := range rivals {
		data, err := b.Encode()
		if err != nil {
			return nil, err
		}
		payload.Versions = append(payload.Versions, data)
	}
	return proto.Marshal(&payload)
}
