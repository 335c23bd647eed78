// Package memstore holds a region's database in memory, so that tests and the
// simulation can run the ledger and the loops without PostgreSQL.
package memstore

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// DB is a ledger.Source that stores changes as package store does, and refuses
// what its schema would.
type DB struct {
	ledger.State
	Entries   []ledger.Entry // in the order of their arrival
	Logs      map[string][]ledger.Record
	Conflicts []*onecabv1.Conflict
	Releases  []booking.Release
	Alarms    []ledger.Alarm

	stored       map[ledger.Cursor]time.Time // when each record was
	leaseHolder  string
	leaseRenewed time.Time
}

// NewDB returns an empty database.
func NewDB() *DB {
	return &DB{
		State:  ledger.State{Tenures: ledger.Tenures{}, Cursors: ledger.Cursors{}, Fetching: ledger.Fetches{}},
		Logs:   map[string][]ledger.Record{},
		stored: map[ledger.Cursor]time.Time{},
	}
}

// Backup returns a copy that later changes leave alone.
func (db *DB) Backup() *DB {
	logs := map[string][]ledger.Record{}
	for region, log := range db.Logs {
		logs[region] = slices.Clone(log)
	}
	return &DB{
		db.snapshot(), slices.Clone(db.Entries), logs,
		slices.Clone(db.Conflicts), slices.Clone(db.Releases), slices.Clone(db.Alarms),
		maps.Clone(db.stored), db.leaseHolder, db.leaseRenewed,
	}
}

func (db *DB) snapshot() ledger.State {
	state := db.State
	state.Tenures, state.Cursors, state.Splits = maps.Clone(db.Tenures), maps.Clone(db.Cursors), slices.Clone(db.Splits)
	state.Fetching = maps.Clone(db.Fetching)
	return state
}

// Open implements ledger.Source.
func (db *DB) Open(keys ledger.Keys) (ledger.State, []ledger.Entry, error) {
	entries, err := db.Load(keys)
	return db.snapshot(), entries, err
}

// Load implements ledger.Source.
func (db *DB) Load(keys ledger.Keys) (entries []ledger.Entry, _ error) {
	for _, e := range db.Entries {
		b := e.Booking
		if slices.Contains(keys.Digests, b.ID.Digest) ||
			b.IsActive() && slices.Contains(keys.Riders, b.Rider()) ||
			b.Engaged() != "" && slices.Contains(keys.Drivers, b.Engaged()) {
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// Entry returns a booking's entry, or the zero Entry.
func (db *DB) Entry(id booking.ID) ledger.Entry {
	if i := db.find(id); i >= 0 {
		return db.Entries[i]
	}
	return ledger.Entry{}
}

func (db *DB) find(id booking.ID) int {
	return slices.IndexFunc(db.Entries, func(e ledger.Entry) bool { return e.Booking.ID == id })
}

// Unsettled lists the bookings that await a region's reconciler.
func (db *DB) Unsettled(region string) (ids []booking.ID) {
	for _, e := range db.Entries {
		if e.Unsettled() && db.Tenures[e.Booking.ID.City].Owner == region {
			ids = append(ids, e.Booking.ID)
		}
	}
	return ids
}

// Store applies the changes of one batch. After an error, which is always the
// ledger's fault, the database is of no further use.
func (db *DB) Store(c *ledger.Changes) error {
	for _, city := range c.Lost {
		lost := slices.DeleteFunc(slices.Clone(db.Entries), func(e ledger.Entry) bool { return e.Booking.ID.City != city })
		if err := db.storeUpdates(ledger.Disown(lost)); err != nil {
			return err
		}
	}
	maps.Copy(db.Tenures, c.Tenures)
	maps.Copy(db.Cursors, c.Cursors)
	for _, s := range c.Splits {
		db.Splits = slices.DeleteFunc(db.Splits, func(open ledger.Split) bool { return open.City == s.City && open.Epoch == s.Epoch })
		if s.Healed.IsZero() {
			db.Splits = append(db.Splits, s)
		}
	}
	maps.Copy(db.Fetching, c.Fetching)
	for _, r := range c.Records {
		db.Logs[r.Region], db.stored[r.At] = append(db.Logs[r.Region], r), c.Time
	}
	for _, conflict := range c.Conflicts {
		db.storeConflict(conflict)
	}
	db.Releases, db.Alarms = append(db.Releases, c.Releases...), append(db.Alarms, c.Alarms...)
	return db.storeUpdates(c.Updates)
}

func (db *DB) storeConflict(c *onecabv1.Conflict) {
	switch i := slices.IndexFunc(db.Conflicts, func(known *onecabv1.Conflict) bool { return known.GetId() == c.GetId() }); {
	case i < 0:
		db.Conflicts = append(db.Conflicts, c)
	case db.Conflicts[i].GetNeedsOperator():
		db.Conflicts[i] = c
	}
}

func (db *DB) storeUpdates(updates []ledger.Update) error {
	for _, u := range updates {
		switch i := db.find(u.After.Booking.ID); {
		case i < 0 && u.Before.Booking == nil:
			db.Entries = append(db.Entries, u.After)
		case i >= 0 && u.Before.Booking == db.Entries[i].Booking:
			db.Entries[i] = u.After
		default:
			return fmt.Errorf("%s is not as its update expects", u.After.Booking.ID)
		}
	}
	for _, u := range updates {
		if err := db.checkIndexes(u.After); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) checkIndexes(e ledger.Entry) error {
	if !e.Admitted || !e.Booking.IsActive() {
		return nil
	}
	for _, other := range db.Entries {
		switch a, b := e.Booking, other.Booking; {
		case a == b || !other.Admitted || !b.IsActive():
		case a.Rider() == b.Rider():
			return fmt.Errorf("%s and %s break one_active_booking_a_rider", a.ID, b.ID)
		case a.IsCab() && b.IsCab() && a.Driver() == b.Driver():
			return fmt.Errorf("%s and %s break one_cab_a_driver", a.ID, b.ID)
		}
	}
	return nil
}
