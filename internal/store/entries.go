package store

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/peerv1"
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
		return e, fmt.Errorf("%w: %w", ledger.ErrUnreadable, err)
	}
	return e, nil
}

func queueEntries(b *pgx.Batch, keys ledger.Keys, entries *[]ledger.Entry) {
	gather := func(rows pgx.Rows) (err error) {
		*entries, err = pgx.AppendRows(*entries, rows, scanEntry)
		return err
	}
	// One statement costs less than three.
	var (
		selects []string
		args    []any
	)
	ask := func(condition string, keys any, count int) {
		if count > 0 {
			args = append(args, keys)
			selects = append(selects, `SELECT `+entryColumns+` FROM bookings WHERE `+condition+` = ANY ($`+strconv.Itoa(len(args))+`)`)
		}
	}
	ask(`digest`, keys.Digests, len(keys.Digests))
	ask(`active AND rider`, keys.Riders, len(keys.Riders))
	ask(`engaged AND driver`, keys.Drivers, len(keys.Drivers))
	if len(args) > 0 {
		b.Queue(strings.Join(selects, ` UNION ALL `), args...).Query(gather)
	}
}

const (
	changedColumns = `created_at, position, due_at, state, active, engaged, admitted, contested, unsettled,
		driver, waiting_for, version, rivals, pay_at, trail`
	changedValues = `u.created_at, u.position, u.due_at, u.state, u.active, u.engaged, u.admitted, u.contested, u.unsettled,
		nullif(u.driver, ''), nullif(u.waiting_for, ''), u.version, u.rivals, u.pay_at, u.trail`
	// In a select list unnest streams; in FROM it would first copy each array.
	fromArrays = ` FROM (SELECT unnest($1::uuid[]), unnest($2::text[]), unnest($3::text[]), unnest($4::int[]), unnest($5::int[]),
		unnest($6::timestamptz[]), unnest($7::bigint[]), unnest($8::timestamptz[]), unnest($9::smallint[]),
		unnest($10::bool[]), unnest($11::bool[]), unnest($12::bool[]), unnest($13::bool[]), unnest($14::bool[]),
		unnest($15::text[]), unnest($16::text[]), unnest($17::bytea[]), unnest($18::bytea[]), unnest($19::timestamptz[]), unnest($20::bytea[]))
		AS u (digest, city, rider, expected, revision, ` + changedColumns + `)`

	insertEntries = `INSERT INTO bookings (digest, city, rider, revision, ` + changedColumns + `)
		SELECT u.digest, u.city, u.rider, u.revision, ` + changedValues + fromArrays

	// Compare and set: an unexpected revision becomes NULL, which the column refuses,
	// so the transaction fails before the COMMIT that is already on its way.
	updateEntries = `UPDATE bookings b SET (revision, ` + changedColumns + `) =
		(CASE WHEN b.revision = u.expected THEN u.revision END, ` + changedValues + `)` + fromArrays + `
		WHERE b.digest = u.digest AND b.city = u.city`
)

// queueUpdates writes entries. A partial unique index cannot be deferred, so the
// rows that leave a rider's or a driver's place go before those that take one.
func queueUpdates(b *pgx.Batch, c *ledger.Changes) error {
	updates := c.Updates
	var leaving, staying, created []ledger.Update
	for i, u := range updates {
		before, after := placesOf(u.Before), placesOf(u.After)
		switch {
		case u.Before.Booking == nil && len(created) == i:
			created = updates[: i+1 : i+1] // a batch of nothing but new bookings is not copied
		case u.Before.Booking == nil:
			created = append(created, u)
		case !before.exceeds(after):
			staying = append(staying, u)
		case !after.exceeds(before):
			leaving = append(leaving, u)
		default: // it swaps one place for another, so it steps outside first
			outside := u.After.Disowned()
			leaving = append(leaving, ledger.Update{Before: u.Before, After: outside})
			staying = append(staying, ledger.Update{Before: outside, After: u.After})
		}
	}
	return cmp.Or(queueRows(b, c, updateEntries, leaving), queueRows(b, c, updateEntries, staying), queueRows(b, c, insertEntries, created))
}

// places are what an entry holds in the two unique indexes.
type places struct {
	rider  bool
	driver string
}

func placesOf(e ledger.Entry) (p places) {
	if p.rider = e.Admitted && e.Booking.IsActive(); p.rider {
		p.driver = e.Booking.Driver()
	}
	return p
}

func (p places) exceeds(other places) bool {
	return p.rider && !other.rider || p.driver != "" && p.driver != other.driver
}

func queueRows(b *pgx.Batch, c *ledger.Changes, sql string, updates []ledger.Update) error {
	if len(updates) == 0 {
		return nil
	}
	var failed error
	encoded := func(data []byte, err error) []byte {
		failed = cmp.Or(failed, err)
		return data
	}
	type update = *ledger.Update
	b.Queue(sql,
		column(updates, func(u update) booking.Digest { return u.After.Booking.ID.Digest }),
		column(updates, func(u update) string { return u.After.Booking.ID.City }),
		column(updates, func(u update) string { return u.After.Booking.Rider() }),
		column(updates, func(u update) int32 { return cmp.Or(u.Before.Booking, u.After.Booking).Revision() }),
		column(updates, func(u update) int32 { return u.After.Booking.Revision() }),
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

// column picks one value from each row, as an array for unnest.
func column[R, V any](rows []R, pick func(*R) V) pgtype.FlatArray[V] {
	values := make([]V, len(rows))
	for i := range rows {
		values[i] = pick(&rows[i])
	}
	return values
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
