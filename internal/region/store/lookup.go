package store

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/postgres"
	"github.com/onecab/onecab/internal/region/storage"
)

// Bookings finds and lists what the region holds, its own or copies.
type Bookings struct {
	reads   *postgres.Pool
	lookups *batch.Queue[*lookup]
}

func newBookings(reads *postgres.Pool) *Bookings {
	bs := &Bookings{reads: reads}
	bs.lookups = batch.New(queueLimits, bs.lookUpApart)
	return bs
}

// lookup is one caller's read. Like writes, reads that queue together share a
// round trip.
type lookup struct {
	keys    ledger.Keys
	entries []ledger.Entry        // for keys.Digests
	drivers []storage.DriverState // for keys.Drivers, in order
}

// UnderKey reads the entries of one rider and key, in every city.
func (bs *Bookings) UnderKey(ctx context.Context, digest booking.Digest) ([]ledger.Entry, error) {
	l := &lookup{keys: ledger.Keys{Digests: []booking.Digest{digest}}}
	if err := bs.lookups.Do(ctx, batch.Normal, l); err != nil {
		return nil, err
	}
	return l.entries, nil
}

// Entry reads what the region holds of a booking, or fails with ledger.ErrNotFound.
func (bs *Bookings) Entry(ctx context.Context, id booking.ID) (ledger.Entry, error) {
	entries, err := bs.UnderKey(ctx, id.Digest)
	for _, e := range entries {
		if e.Booking.ID == id {
			return e, nil
		}
	}
	return ledger.Entry{}, cmp.Or(err, ledger.ErrNotFound)
}

// Drivers reads the state of each of some drivers.
func (bs *Bookings) Drivers(ctx context.Context, drivers ...string) ([]storage.DriverState, error) {
	l := &lookup{keys: ledger.Keys{Drivers: drivers}}
	if err := bs.lookups.Do(ctx, batch.Normal, l); err != nil {
		return nil, err
	}
	return l.drivers, nil
}

// lookUpApart is lookUp, in which a damaged row fails only those who asked for it.
func (bs *Bookings) lookUpApart(ctx context.Context, lookups []*lookup, errs []error) {
	copy(errs, batch.Bisect(len(lookups), ledger.ErrBadData, func(from, to int) error { return bs.lookUp(ctx, lookups[from:to]) }))
}

func (bs *Bookings) lookUp(ctx context.Context, lookups []*lookup) error {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	var (
		keys    ledger.Keys
		b       pgx.Batch
		entries []ledger.Entry
	)
	for _, l := range lookups {
		keys.Digests = append(keys.Digests, l.keys.Digests...)
		keys.Drivers = append(keys.Drivers, l.keys.Drivers...)
	}
	queueEntries(&b, ledger.Keys{Digests: keys.Digests}, &entries)
	drivers := queueDrivers(&b, keys.Drivers)
	if err := bs.reads.Send(ctx, &b); err != nil {
		return err
	}
	byDigest := make(map[booking.Digest][]ledger.Entry, len(entries))
	for _, e := range entries {
		byDigest[e.Booking.ID.Digest] = append(byDigest[e.Booking.ID.Digest], e)
	}
	for _, l := range lookups {
		for _, digest := range l.keys.Digests {
			l.entries = append(l.entries, byDigest[digest]...)
		}
		l.drivers = make([]storage.DriverState, len(l.keys.Drivers))
		for i, driver := range l.keys.Drivers {
			l.drivers[i] = drivers[driver]
		}
	}
	return nil
}

// queueDrivers returns a map that is filled when the batch is sent.
func queueDrivers(b *pgx.Batch, ids []string) map[string]storage.DriverState {
	if len(ids) == 0 {
		return nil
	}
	drivers := map[string]storage.DriverState{}
	b.Queue(`SELECT `+entryColumns+` FROM bookings WHERE driver = ANY ($1) AND engaged`, ids).Query(func(rows pgx.Rows) error {
		entries, err := pgx.CollectRows(rows, scanEntry)
		for _, e := range entries {
			drivers[e.Booking.Engaged()] = drivers[e.Booking.Engaged()].With(e.Booking)
		}
		return err
	})
	b.Queue(`SELECT driver, booking, reason, released_at FROM releases WHERE driver = ANY ($1)`, ids).Query(func(rows pgx.Rows) error {
		var r booking.Release
		_, err := pgx.ForEachRow(rows, []any{&r.Driver, &r.Booking, (*int32)(&r.Reason), &r.Time}, func() error {
			drivers[r.Driver] = drivers[r.Driver].WithRelease(r)
			return nil
		})
		return err
	})
	return drivers
}
