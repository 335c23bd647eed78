package memstore

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

// first returns up to limit of the entries that match, in an order.
func (db *DB) first(limit int, order func(a, b ledger.Entry) int, match func(*ledger.Entry) bool) (found []ledger.Entry) {
	for i := range db.Entries {
		if e := &db.Entries[i]; match(e) {
			found = append(found, *e)
		}
	}
	slices.SortStableFunc(found, order)
	return found[:min(limit, len(found))]
}

func oldestFirst(a, b ledger.Entry) int { return byAge(a.Booking, b.Booking) }

func byAge(a, b *booking.Booking) int {
	return cmp.Or(a.Created.Compare(b.Created), bytes.Compare(a.ID.Digest[:], b.ID.Digest[:]))
}

// Waiting implements storage.Queues.
func (n *Node) Waiting(ctx context.Context, city, vehicleType string, after *booking.Booking, limit int) ([]ledger.Entry, error) {
	return n.db.first(limit, oldestFirst, func(e *ledger.Entry) bool {
		b := e.Booking
		return e.Admitted && b.IsWaiting() && b.ID.City == city && b.Request.GetVehicleType() == vehicleType && (after == nil || byAge(b, after) > 0)
	}), n.Reply(ctx)
}

// Due implements storage.Queues.
func (n *Node) Due(ctx context.Context, cities []string, by time.Time, limit int) (due []ledger.Entry, _ error) {
	for _, city := range cities {
		due = append(due, n.db.first(limit, func(a, b ledger.Entry) int { return a.Due.Compare(b.Due) }, func(e *ledger.Entry) bool {
			return !e.Due.IsZero() && !e.Due.After(by) && e.Booking.ID.City == city
		})...)
	}
	return due, n.Reply(ctx)
}

// Unsettled implements storage.Queues.
func (n *Node) Unsettled(ctx context.Context, cities []string, limit int) (ids []booking.ID, _ error) {
	for _, city := range cities {
		for _, e := range n.db.first(limit, oldestFirst, func(e *ledger.Entry) bool { return e.Booking.ID.City == city && e.Unsettled() }) {
			ids = append(ids, e.Booking.ID)
		}
	}
	return ids, n.Reply(ctx)
}

// PaymentsDue implements storage.Queues.
func (n *Node) PaymentsDue(ctx context.Context, want storage.DuePayments) ([]ledger.Entry, error) {
	isDue := func(e *ledger.Entry) bool {
		b := e.Booking
		return !e.PayAt.IsZero() && !e.PayAt.After(want.By) && !slices.Contains(want.Skip, b.ID) &&
			slices.ContainsFunc(want.Spans, func(s storage.CitySpan) bool {
				return s.City == b.ID.City && !b.Created.Before(s.From) && (s.Before.IsZero() || b.Created.Before(s.Before))
			})
	}
	longestDue := func(a, b ledger.Entry) int { return a.PayAt.Compare(b.PayAt) }
	waits := func(e *ledger.Entry) bool { return e.Booking.State == booking.Matching }
	due := n.db.first(want.Waiting, longestDue, func(e *ledger.Entry) bool { return isDue(e) && waits(e) && e.PayAt.After(want.Overdue) })
	due = append(due, n.db.first(want.Waiting-len(due), longestDue, func(e *ledger.Entry) bool { return isDue(e) && waits(e) && !e.PayAt.After(want.Overdue) })...)
	return append(due, n.db.first(want.Others, longestDue, func(e *ledger.Entry) bool { return isDue(e) && !waits(e) })...), n.Reply(ctx)
}

// Drivers implements storage.Queues.
func (n *Node) Drivers(ctx context.Context, drivers ...string) ([]storage.DriverState, error) {
	states := make([]storage.DriverState, len(drivers))
	for i, driver := range drivers {
		for _, e := range n.db.Entries {
			if e.Booking.Engaged() == driver {
				states[i] = states[i].With(e.Booking)
			}
		}
		var latest booking.Release
		for _, r := range n.db.Releases {
			if r.Driver == driver && !r.Time.Before(latest.Time) {
				latest = r
			}
		}
		states[i] = states[i].WithRelease(latest)
	}
	return states, n.Reply(ctx)
}

// Census implements storage.Queues.
func (n *Node) Census(ctx context.Context, cities ...string) (c storage.Census, _ error) {
	for _, e := range n.db.Entries {
		if !slices.Contains(cities, e.Booking.ID.City) {
			continue
		}
		if e.Booking.State == booking.Matching {
			c.Matching++
		} else if e.Booking.IsCab() {
			c.Cabs++
		}
		if e.Unsettled() {
			c.Unsettled++
		}
	}
	return c, n.Reply(ctx)
}
