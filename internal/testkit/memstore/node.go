package memstore

import (
	"context"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/storage"
)

// Node is one node's handle on a DB. It implements package storage's interfaces, for
// one task at a time.
type Node struct {
	*storage.TenureCache

	// Reply runs after each read, as the time that its answer takes.
	Reply func(context.Context) error
	// PageSize is how many records or bookings a long read returns at once.
	PageSize func() int

	db        *DB
	region    *ledger.Region
	hub       *wake.Hub
	observers []func(*ledger.Changes)
}

// NewNode returns a handle that answers at once.
func NewNode(db *DB, region *ledger.Region, hub *wake.Hub) *Node {
	if db.leaseRenewed.IsZero() {
		db.leaseRenewed = region.Now()
	}
	n := &Node{Reply: context.Context.Err, PageSize: func() int { return storage.RecordsAtOnce }, db: db, region: region, hub: hub}
	n.TenureCache = storage.NewTenureCache(hub, n.State)
	return n
}

// Database returns what the background loops use.
func (n *Node) Database() storage.Database {
	return storage.Database{Ledger: n, Logs: n, Queues: n, Alarms: n, Lease: n}
}

// Region implements storage.Ledger.
func (n *Node) Region() string { return n.region.Name }

// Now implements storage.Ledger.
func (n *Node) Now() time.Time { return n.region.Now() }

// CommitProblem implements storage.Ledger.
func (*Node) CommitProblem() string { return "" }

// Observe implements storage.Ledger.
func (n *Node) Observe(fn func(*ledger.Changes)) { n.observers = append(n.observers, fn) }

// Commit implements storage.Ledger.
func (n *Node) Commit(ctx context.Context, c ledger.Command) error {
	return n.CommitAll(ctx, []ledger.Command{c})[0]
}

// CommitAll implements storage.Ledger.
func (n *Node) CommitAll(ctx context.Context, commands []ledger.Command) []error {
	changes, errs, err := n.Execute(commands)
	if err != nil {
		return slices.Repeat([]error{err}, len(commands))
	}
	n.Announce(ctx, changes)
	return errs
}

// Execute is the first half of a commit: it runs commands and stores their changes.
func (n *Node) Execute(commands []ledger.Command) (*ledger.Changes, []error, error) {
	changes, errs, err := n.region.Execute(n.db, commands)
	if err != nil {
		return nil, nil, err
	}
	return changes, errs, n.db.Store(changes)
}

// Announce is the second half: it tells the node of them.
func (n *Node) Announce(ctx context.Context, changes *ledger.Changes) {
	if len(changes.Tenures) > 0 {
		_ = n.RefreshTenures(ctx) // KeepFresh tries again
	}
	for _, observe := range n.observers {
		observe(changes)
	}
	n.hub.Notify(storage.Wakeups(n.region.Name, changes)...)
}

// RaiseAlarm implements storage.Alarms.
func (n *Node) RaiseAlarm(ctx context.Context, a ledger.Alarm) error {
	n.db.clearAlarms(a.Subject, a.Kind)
	n.db.Alarms = append(n.db.Alarms, a)
	return n.Reply(ctx)
}

// ClearAlarms implements storage.Alarms.
func (n *Node) ClearAlarms(ctx context.Context, subject string, kinds ...string) error {
	n.db.clearAlarms(subject, kinds...)
	return n.Reply(ctx)
}

func (db *DB) clearAlarms(subject string, kinds ...string) {
	db.Alarms = slices.DeleteFunc(db.Alarms, func(a ledger.Alarm) bool {
		return slices.Contains(kinds, a.Kind) && (subject == "" || subject == a.Subject)
	})
}

// RaisedKinds implements storage.Alarms.
func (n *Node) RaisedKinds(ctx context.Context, kinds ...string) ([]string, error) {
	raised := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool {
		return !slices.ContainsFunc(n.db.Alarms, func(a ledger.Alarm) bool { return a.Kind == kind })
	})
	return raised, n.Reply(ctx)
}

// RenewLease implements storage.Lease.
func (n *Node) RenewLease(ctx context.Context, holder string, ttl time.Duration) (bool, error) {
	db, now := n.db, n.Now()
	held := db.leaseHolder == "" || db.leaseHolder == holder || now.Sub(db.leaseRenewed).Abs() > ttl
	if held {
		db.leaseHolder, db.leaseRenewed = holder, now
	}
	return held, n.Reply(ctx)
}

// ReleaseLease implements storage.Lease.
func (n *Node) ReleaseLease(ctx context.Context, holder string) error {
	if n.db.leaseHolder == holder {
		n.db.leaseHolder = ""
	}
	return n.Reply(ctx)
}

// Downtime implements storage.Lease.
func (n *Node) Downtime(ctx context.Context) (time.Duration, error) {
	return n.Now().Sub(n.db.leaseRenewed), n.Reply(ctx)
}
