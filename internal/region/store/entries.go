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

func queueEntries(b *pgx.Batch, keys ledger.Keys, entries *[]ledger.Entry) {
	var s statement
	if selectEntries(&s, entryColumns, keys); len(s.args) > 0 {
		s.queue(b).Query(func(rows pgx.Rows) (err error) {
			*entries, err = pgx.AppendRows(*entries, rows, scanEntry)
			return err
		})
	}
}

func selectEntries(s *statement, columns string, keys ledger.Keys) {
	union := ``
	ask := func(condition string, keys any, count int) {
		if count > 0 {
			s.add(union+`SELECT `+columns+` FROM bookings WHERE `+condition+` = ANY (?)`, keys)
			union = ` UNION ALL `
		}
	}
	ask(`digest`, keys.Digests, len(keys.Digests))
	ask(`active AND rider`, keys.Riders, len(keys.Riders))
	ask(`engaged AND driver`, keys.Drivers, len(keys.Drivers))
}

const (
	changedColumns = `created_at, position, due_at, state, active, engaged, admitted, contested, unsettled,
		driver, waiting_for, version, rivals, pay_at, trail`
	changedValues = `u.created_at, u.position, u.due_at, u.state, u.active, u.engaged, u.admitted, u.contested, u.unsettled,
		nullif(u.driver, ''), nullif(u.waiting_for, ''), u.version, u.rivals, u.pay_at, u.trail`
	// In a select list unnest streams; in FROM it would first copy each array.
	fromArrays = ` FROM (SELECT unnest(?::uuid[]), unnest(?::text[]), unnest(?::text[]), unnest(?::int[]), unnest(?::int[]),
		unnest(?::timestamptz[]), unnest(?::bigint[]), unnest(?::timestamptz[]), unnest(?::smallint[]),
		unnest(?::bool[]), unnest(?::bool[]), unnest(?::bool[]), unnest(?::bool[]), unnest(?::bool[]),
		unnest(?::text[]), unnest(?::text[]), unnest(?::bytea[]), unnest(?::bytea[]), unnest(?::timestamptz[]), unnest(?::bytea[]))
		AS u (digest, city, rider, expected, revision, ` + changedColumns + `)`
)

// inWritingOrder sorts updates. A partial unique index cannot be deferred, so the
// rows that leave a rider's or a driver's place go before those that take one.
func inWritingOrder(updates []ledger.Update) (leaving, staying, created []*ledger.Update) {
	for i := range updates {
		u := &updates[i]
		before, after := placesOf(&u.Before), placesOf(&u.After)
		switch {
		case u.Before.Booking == nil:
			created = append(created, u)
		case !before.exceeds(after):
			staying = append(staying, u)
		case !after.exceeds(before):
			leaving = append(leaving, u)
		default: // it swaps one place for another, so it steps outside first
			outside := u.After.Disowned()
			leaving = append(leaving, &ledger.Update{Before: u.Before, After: outside})
			staying = append(staying, &ledger.Update{Before: outside, After: u.After})
		}
	}
	// In the order of the indexes by time, rows go on their ends and leave full pages.
	slices.SortFunc(created, func(x, y *ledger.Update) int {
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

// queueUpdates compares and sets: an unexpected revision becomes NULL, which the column
// refuses, so the transaction fails before the COMMIT that is already on its way.
func queueUpdates(b *pgx.Batch, c *ledger.Changes, updates []*ledger.Update) error {
	if len(updates) == 0 {
		return nil
	}
	var s statement
	s.add(`UPDATE bookings b SET (revision, ` + changedColumns + `) =
		(CASE WHEN b.revision = u.expected THEN u.revision END, ` + changedValues + `)`)
	err := fromUpdates(&s, c, updates)
	s.add(` WHERE b.digest = u.digest AND b.city = u.city`)
	s.queue(b)
	return err
}

func insertEntries(s *statement, c *ledger.Changes, created []*ledger.Update) error {
	s.add(`INSERT INTO bookings (digest, city, rider, revision, ` + changedColumns + `)
		SELECT u.digest, u.city, u.rider, u.revision, ` + changedValues)
	return fromUpdates(s, c, created)
}

func fromUpdates(s *statement, c *ledger.Changes, updates []*ledger.Update) error {
	var failed error
	encoded := func(data []byte, err error) []byte {
		failed = cmp.Or(failed, err)
		return data
	}
	type update = *ledger.Update
	s.add(fromArrays,
		column(updates, func(u update) booking.Digest { return u.After.Booking.ID.Digest }),
		column(updates, func(u update) string { return u.After.Booking.ID.City }),
		column(updates, func(u update) string { return u.After.Booking.Rider() }),
		column(updates, func(u update) int32 { return cmp.Or(u.Before.Booking, u.After.Booking).StoredSum() }),
		column(updates, func(u update) int32 { return u.After.Booking.StoredSum() }),
		column(updates, func(u update) time.Time { return u.After.Booking.Created }),
		column(updates, func(u update) int64 { return u.After.Position }),
		column(updates, func(u update) zeronull.Timestamptz { return zeronull.Timestamptz(u.After.Due) }),
		column(updates, func(u update) int16 { return int16(u.After.Booking.State) }),
		column(updates, func(u update) bool { return u.After.Booking.IsActive() }),
		column(updates, func(u update) bool { return u.After.Booking.Engaged() != "" }),
		column(updates, func(u update) bool { return u.After.Admitted }),
		column(updates, func(u update) bool { return u.After.Contested }),
		column(updates, func(u update) bool { return u.After.Unsettled() }),
		column(updates, func(u update) string { return cmp.Or(u.After.Booking.Engaged(), u.After.Booking.Driver()) }),
		column(updates, func(u update) string { return waitingFor(&u.After) }),
		column(updates, func(u update) []byte { return encoded(c.Encode(u.After.Booking)) }),
		column(updates, func(u update) []byte { return encoded(encodeRivals(u.After.Rivals)) }),
		column(updates, func(u update) zeronull.Timestamptz { return zeronull.Timestamptz(u.After.PayAt) }),
		column(updates, func(u update) []byte { return u.After.Trail }),
	)
	return failed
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
