package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
)

// Tenure is one region's ownership of a city. The highest epoch owns it.
type Tenure struct {
	City      string
	Epoch     booking.Epoch
	Owner     string
	TakenFrom string // the former owner, if it did not consent

	// The rest is local to the region that holds the value.

	Since       time.Time // when the region learned of the tenure
	FrozenUntil time.Time // set during a handover; it also names that handover
}

// Valid reports whether a tenure that came from elsewhere can be stored.
func (t Tenure) Valid() bool {
	return t.Epoch > 0 && storable(t.City, t.Owner, cmp.Or(t.TakenFrom, t.Owner))
}

// Tenures holds each city's highest known tenure.
type Tenures map[string]Tenure

// Sorted lists the tenures by city.
func (ts Tenures) Sorted() []Tenure {
	sorted := make([]Tenure, 0, len(ts))
	for _, city := range slices.Sorted(maps.Keys(ts)) {
		sorted = append(sorted, ts[city])
	}
	return sorted
}

// OwnedBy lists a region's cities in order.
func (ts Tenures) OwnedBy(region string) (cities []string) {
	for _, t := range ts.Sorted() {
		if t.Owner == region {
			cities = append(cities, t.City)
		}
	}
	return cities
}

// Writable is OwnedBy without the cities that are frozen at a time.
func (ts Tenures) Writable(region string, now time.Time) []string {
	return slices.DeleteFunc(ts.OwnedBy(region), func(city string) bool { return now.Before(ts[city].FrozenUntil) })
}

// Split is the time after a failover in which the former owner may have writes that this
// region has not seen. It heals when the former owner's own log shows that it has learned of
// the failover, because from then on its fence refuses the city's writes.
type Split struct {
	City          string
	Epoch         booking.Epoch
	Former, Taker string
	Began, Healed time.Time
}

// UnloggedWrite is a booking that a former owner wrote in a split, and that reached
// the taker in no log record.
type UnloggedWrite struct {
	ID    booking.ID
	Split booking.Epoch
}

func (tx *txn) noteUnlogged(b *booking.Booking) {
	for _, s := range tx.Splits {
		if s.Taker == tx.Name && s.City == b.ID.City && b.Change.Epoch < s.Epoch {
			tx.changes.Unlogged = append(tx.changes.Unlogged, UnloggedWrite{b.ID, s.Epoch})
		}
	}
}

// NotOwnerError means that the fence refused a write.
type NotOwnerError struct{ Tenure Tenure }

func (e *NotOwnerError) Error() string {
	return fmt.Sprintf("%s owns %s at epoch %d", e.Tenure.Owner, e.Tenure.City, e.Tenure.Epoch)
}

// FrozenError means that a handover holds the city's writes back for a moment.
type FrozenError struct{ Tenure Tenure }

func (e *FrozenError) Error() string { return e.Tenure.City + " is being handed over" }

// Fenced reports whether err is a NotOwnerError or a FrozenError.
func Fenced(err error) bool {
	_, notOwner := errors.AsType[*NotOwnerError](err)
	_, frozen := errors.AsType[*FrozenError](err)
	return notOwner || frozen
}

// ErrFreezeLapsed means that a handover took too long, and nothing has changed.
var ErrFreezeLapsed = errors.New("the freeze lapsed before the target had caught up; nothing has changed")

// fence returns the stamp for a write to a city, or why there may be none.
func (tx *txn) fence(city, actor string) (booking.Stamp, error) {
	t := tx.Tenures[city]
	if t.Owner != tx.Name {
		return booking.Stamp{}, &NotOwnerError{t}
	}
	if !t.FrozenUntil.IsZero() {
		if tx.now.Before(t.FrozenUntil) {
			return booking.Stamp{}, &FrozenError{t}
		}
		// The lapsed freeze is removed. A node whose clock is slower could otherwise still
		// complete the handover, without this write.
		t.FrozenUntil = time.Time{}
		tx.setTenure(t)
	}
	return booking.Stamp{Time: tx.now, Epoch: t.Epoch, Actor: actor}, nil
}

func (tx *txn) setTenure(t Tenure) {
	if len(tx.changes.Tenures) == 0 { // the map is still the source's
		shared := tx.Tenures
		tx.Tenures = make(Tenures, len(shared))
		maps.Copy(tx.Tenures, shared)
	}
	tx.Tenures[t.City], tx.changes.Tenures[t.City] = t, t
}

// learn adopts a higher tenure, and logs it for regions that cannot hear its source.
func (tx *txn) learn(t Tenure) {
	old := tx.Tenures[t.City]
	if t.Epoch <= old.Epoch {
		return
	}
	t.Since, t.FrozenUntil = tx.now, time.Time{}
	tx.setTenure(t)
	tx.logTenure(t)
	if t.TakenFrom != "" && t.TakenFrom != tx.Name {
		split := Split{City: t.City, Epoch: t.Epoch, Former: t.TakenFrom, Taker: t.Owner, Began: tx.now}
		tx.Splits, tx.changes.Splits = append(slices.Clip(tx.Splits), split), append(tx.changes.Splits, split)
	}
	if old.Owner == tx.Name && t.Owner != tx.Name {
		tx.changes.Lost = append(tx.changes.Lost, t.City)
		for _, b := range tx.byDigest {
			if s := inCity(b.slots, t.City); s != nil {
				s.Entry = s.Disowned()
			}
		}
	}
}

// healSplits closes the splits in which region is the former owner, now that it is known to
// have learned of the failover or a later tenure.
func (tx *txn) healSplits(region string, known Tenure) {
	heals := func(s Split) bool { return s.Former == region && s.City == known.City && s.Epoch <= known.Epoch }
	if !slices.ContainsFunc(tx.Splits, heals) {
		return
	}
	var open []Split
	for _, s := range tx.Splits {
		if heals(s) {
			s.Healed = tx.now
			tx.changes.Splits = append(tx.changes.Splits, s)
		} else {
			open = append(open, s)
		}
	}
	tx.Splits = open
}
