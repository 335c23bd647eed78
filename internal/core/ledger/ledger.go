// Package ledger is the logic of a region's writes: which commands are allowed,
// what they change and what they append to the log. It does no I/O of its own,
// so the server runs it on PostgreSQL and the simulation on maps.
package ledger

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

var (
	// ErrNotFound means that the region holds no such booking.
	ErrNotFound = errors.New("no such booking")
	// ErrBadData means that a stored version cannot be decoded, or that a command would
	// write what cannot be stored. The batch's other commands can run without it.
	ErrBadData = errors.New("a booking is damaged")
)

// Region is the region that runs the commands.
type Region struct {
	Name   string
	Number int32
	Limits booking.Limits
	// CityLimits replace Limits in some cities.
	CityLimits map[string]booking.Limits
	Now        func() time.Time
	Random     func() int64
	// ClockAhead is how far this region's clock is ahead of another's, as last
	// measured: 0 when unknown or under a second. Nil means always 0.
	ClockAhead func(regionNumber int32) time.Duration
}

func (r *Region) limits(id booking.ID) booking.Limits { return cmp.Or(r.CityLimits[id.City], r.Limits) }

// Command is one request to change the region. It keeps its results in its own fields, and
// must be safe to run again after a failed commit.
type Command interface {
	// want names the entries that run will read, so that one query can load them
	// for a whole batch. It is only a hint. It is asked twice, the second time
	// with the first entries loaded.
	want(*txn)
	run(*txn) error
}

// These commands cannot fail, and return an error only to be commands.
var _ = []Command{&ApplyPage{}, &AdoptCursors{}, &AbandonFetch{}, &AddCities{}, &LearnTenures{}, &ThawCity{}, &TakeCity{}, &RenewEpochs{}, &RenewLog{}}

// Source reads a region's stored state for one batch of commands.
type Source interface {
	// Open locks the region's log head and then reads. Until the batch's changes
	// are stored, nobody else writes. The ledger copies the tenures and splits before it
	// changes them, so a Source may hand out the same ones again.
	Open(Keys) (State, []Entry, error)
	// Load reads more entries under that lock.
	Load(Keys) ([]Entry, error)
}

// Keys selects entries.
type Keys struct {
	Digests []booking.Digest // in any city and state
	Riders  []string         // their active bookings
	Drivers []string         // the bookings that engage them
}

// State is what a region knows beside its bookings.
type State struct {
	Tenures Tenures
	Cursors Cursors // the region's own head, and how far it has applied each peer
	Splits  []Split // those that have not healed
	// Fetching holds the reconciler back between the pages of a fetch of everything. The pages
	// come in no useful order, and after a restore a later one may show that one of the
	// region's own bookings has ended.
	Fetching Fetches
}

// Entry is what a region holds of one booking.
type Entry struct {
	// Booking is the version that the region answers with.
	Booking *booking.Booking
	// Rivals are versions that fork from it, kept until the owner merges them.
	Rivals []*booking.Booking
	// Admitted entries are the region's own, and stand inside the unique indexes.
	// A version from elsewhere stays outside until the reconciler has judged it,
	// so a conflict can never stall replication.
	Admitted bool
	// Contested marks an admitted entry whose rider or driver has turned up in
	// another region's booking.
	Contested bool
	// Due is when an admitted entry's deadlines next need a look.
	Due time.Time
	// PayAt is when an admitted entry's next payment step is due, if it has one.
	PayAt time.Time
	// Position is where the entry first stands in the region's own log. A barrier
	// must have passed it before any offer.
	Position int64
	Trail    Trail
}

// Versions returns the booking and its rivals.
func (e Entry) Versions() []*booking.Booking {
	return slices.Concat([]*booking.Booking{e.Booking}, e.Rivals)
}

// Unsettled reports whether the reconciler of the city's owner has work here.
func (e Entry) Unsettled() bool {
	return len(e.Rivals) > 0 || e.Contested || !e.Admitted && (e.Booking.IsOpen() || e.Booking.NeedsPayment())
}

// Disowned returns the entry as it stands once its city belongs to another region.
func (e Entry) Disowned() Entry { return Entry{Booking: e.Booking, Rivals: e.Rivals, Trail: e.Trail} }

// Disown returns the updates for some stored entries of a city in Changes.Lost. There are
// none for those that have ended and await no payment, so a store need not find these.
func Disown(entries []Entry) (updates []Update) {
	for _, e := range entries {
		if e.Admitted && (e.Booking.IsOpen() || !e.PayAt.IsZero()) {
			updates = append(updates, Update{e, e.Disowned()})
		}
	}
	return updates
}

// Update is a change to one entry. Before.Booking is nil if the entry is new.
type Update struct{ Before, After Entry }

// Alarm is something that needs an operator.
type Alarm struct{ Kind, Subject, Message string }

// Changes is all that a batch did. It is stored whole or not at all.
type Changes struct {
	Time time.Time
	// Lost are the cities that passed to another region. Their entries can be too many to hold
	// in memory, so the store disowns them itself, before it applies Updates.
	Lost      []string
	Updates   []Update
	Releases  []booking.Release
	Records   []Record // the region's own, and those of peers that it applied
	Cursors   Cursors
	Tenures   Tenures
	Splits    []Split
	Conflicts []*onecabv1.Conflict
	Alarms    []Alarm
	Fetching  Fetches
	Unlogged  []UnloggedWrite
	// After is the whole state, with these changes.
	After State

	encoded encodings
}

// encodings remember versions as they stand in a log. That spares encoding them again.
type encodings map[*booking.Booking][]byte

// Encode is b.Encode for a version in these changes.
func (c *Changes) Encode(b *booking.Booking) ([]byte, error) {
	if data, known := c.encoded[b]; known {
		return data, nil
	}
	return b.Encode()
}

// ChangesState reports whether After differs from the state before.
func (c *Changes) ChangesState() bool {
	return len(c.Cursors)+len(c.Tenures)+len(c.Splits)+len(c.Fetching) > 0
}

// Execute runs commands in order against source. It returns their changes and
// each one's own error; if it fails itself, nothing is to be stored.
func (r *Region) Execute(source Source, commands []Command) (*Changes, []error, error) {
	tx := newTxn(r, source, len(commands))
	for _, c := range commands {
		c.want(tx)
	}
	state, entries, err := source.Open(tx.takeWanted())
	if err != nil {
		return nil, nil, err
	}
	// Read under the lock, time runs in the order of the log.
	tx.State, tx.now = state, r.Now().UTC().Truncate(time.Microsecond)
	tx.add(entries)
	for _, c := range commands {
		c.want(tx)
	}
	results := make([]error, len(commands))
	for i, c := range commands {
		results[i] = c.run(tx)
	}
	tx.seal()
	return &tx.changes, results, tx.err
}
