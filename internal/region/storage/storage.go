// Package storage says what a region's background loops need of its database. Package
// store provides it on PostgreSQL and memstore in memory, and one test suite holds
// both to the contracts here.
package storage

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

// Database is one node's handle on its region's database.
type Database struct {
	Ledger Ledger
	Logs   Logs
	Queues Queues
	Alarms Alarms
	Lease  Lease
}

// Ledger commits commands.
type Ledger interface {
	// Region returns the name of the region.
	Region() string
	// Now returns the region's time. Whatever is stored, or compared with what is
	// stored, uses it and never the node's own clock.
	Now() time.Time
	// Commit returns once a command is stored. If it fails, the command's results must
	// not be read. It fails with ledger.ErrBadData if the command is to blame.
	Commit(context.Context, ledger.Command) error
	// CommitAll is Commit for several commands, which run in order. Each has its own error.
	CommitAll(context.Context, []ledger.Command) []error
	// Observe has fn called after each commit on this node, before its callers hear of
	// it. fn must not block. Call Observe before the first commit.
	Observe(fn func(*ledger.Changes))
	// CommitProblem says why the node cannot commit, or is empty.
	CommitProblem() string
	// Tenures returns the tenures as last read, which the caller must not change. They
	// are good for routing; only the fence decides who may write.
	Tenures() ledger.Tenures
	// RefreshTenures reads the tenures again, and wakes wake.Routes if they changed.
	RefreshTenures(context.Context) error
}

// Logs reads the region's own log, and its copies of the others'.
type Logs interface {
	// State reads the region's tenures, cursors and unhealed splits.
	State(context.Context) (ledger.State, error)
	// StateForPing is State on connections that no other read can take.
	StateForPing(context.Context) (ledger.State, error)
	// Cursor reads how far a region's log is applied here; for this region, its head.
	Cursor(ctx context.Context, region string) (ledger.Cursor, error)
	// Records reads on in a region's log: RecordsAtOnce at most, stopping once their size
	// reaches ledger.RecordBytes. It returns none at the head, and fails with ledger.ErrBehind
	// or ErrDiverged if the log does not continue from the cursor.
	Records(ctx context.Context, region string, after ledger.Cursor) ([]ledger.Record, error)
	// Everything sends all the region's versions and verdicts as encoded payloads. It holds no
	// snapshot, so a booking that changes meanwhile may be sent in its newer version.
	Everything(ctx context.Context, send func(page []byte) error) error
	// LastWritten returns when the latest record held of a region's log was written, or
	// the zero time.
	LastWritten(ctx context.Context, region string) (time.Time, error)
	// TrimLog deletes the records that were stored before a time.
	TrimLog(ctx context.Context, before time.Time) error
}

// RecordsAtOnce is the most that Logs.Records returns.
const RecordsAtOnce = 512

// MayContinue reports whether what Logs.Records returned was cut short by its limits.
func MayContinue(records []ledger.Record) bool {
	bytes := 0
	for _, r := range records {
		bytes += len(r.Payload)
	}
	return len(records) == RecordsAtOnce || bytes >= ledger.RecordBytes
}

// Queues finds the bookings that need work. No read slows down as finished ones pile up.
type Queues interface {
	// Waiting reads a city's bookings that need an offer, oldest first, from the one after
	// a given booking, or from the start if that is nil.
	Waiting(ctx context.Context, city, vehicleType string, after *booking.Booking, limit int) ([]ledger.Entry, error)
	// Due reads, for each city, up to limit bookings whose deadlines need a look, the
	// longest due first.
	Due(ctx context.Context, cities []string, by time.Time, limit int) ([]ledger.Entry, error)
	// Unsettled reads, for each city, up to limit bookings that await the reconciler,
	// oldest first.
	Unsettled(ctx context.Context, cities []string, limit int) ([]booking.ID, error)
	// PaymentsDue reads the bookings that want describes, the longest due first.
	PaymentsDue(ctx context.Context, want DuePayments) ([]ledger.Entry, error)
	// Drivers reads the state of each of some drivers.
	Drivers(ctx context.Context, drivers ...string) ([]DriverState, error)
	// Census counts the open bookings of some cities.
	Census(ctx context.Context, cities ...string) (Census, error)
}

// Alarms keeps what needs an operator.
type Alarms interface {
	// RaiseAlarm stores an alarm until it is cleared.
	RaiseAlarm(context.Context, ledger.Alarm) error
	// ClearAlarms clears the alarms of some kinds: about one subject, or all if that is empty.
	ClearAlarms(ctx context.Context, subject string, kinds ...string) error
	// RaisedKinds returns those of some kinds of alarm that are raised.
	RaisedKinds(ctx context.Context, kinds ...string) ([]string, error)
}

// AlarmDamaged is the kind of alarm for a stored booking that cannot be read.
const AlarmDamaged = "DAMAGED_BOOKING"

// Lease picks the node that does the region's background work.
type Lease interface {
	// RenewLease takes or keeps the lease, and reports whether holder has it. It takes another
	// node's lease only if that was last renewed over ttl ago.
	RenewLease(ctx context.Context, holder string, ttl time.Duration) (bool, error)
	// ReleaseLease lets another node take over at once.
	ReleaseLease(ctx context.Context, holder string) error
	// Downtime returns how long ago any node of the region last renewed the lease.
	Downtime(context.Context) (time.Duration, error)
}
