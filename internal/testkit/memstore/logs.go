package memstore

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// State implements storage.Logs.
func (n *Node) State(ctx context.Context) (ledger.State, error) { return n.db.snapshot(), n.Reply(ctx) }

// StateForPing implements storage.Logs.
func (n *Node) StateForPing(ctx context.Context) (ledger.State, error) { return n.State(ctx) }

// Cursor implements storage.Logs.
func (n *Node) Cursor(ctx context.Context, region string) (ledger.Cursor, error) {
	at := n.db.Cursors[region]
	return at, n.Reply(ctx)
}

// Records implements storage.Logs.
func (n *Node) Records(ctx context.Context, region string, after ledger.Cursor) ([]ledger.Record, error) {
	records, err := n.db.Records(region, after, n.PageSize())
	bytes := 0
	for i, r := range records {
		if bytes += len(r.Payload); bytes >= ledger.RecordBytes {
			records = records[:i+1]
			break
		}
	}
	if err := n.Reply(ctx); err != nil {
		return nil, err
	}
	return records, err
}

// Everything implements storage.Logs. It reads each page when the last has been sent.
func (n *Node) Everything(ctx context.Context, send func(page []byte) error) error {
	deliver := func(page []byte, err error) error {
		if err == nil {
			err = n.Reply(ctx)
		}
		if err != nil {
			return err
		}
		return send(page)
	}
	for from, to := 0, 0; from < len(n.db.Entries); from = to {
		to = min(from+n.PageSize(), len(n.db.Entries))
		if err := deliver(Page(n.db.Entries[from:to])); err != nil {
			return err
		}
	}
	if len(n.db.Conflicts) == 0 {
		return nil
	}
	return deliver(proto.Marshal(&peerv1.Payload{Conflicts: n.db.Conflicts}))
}

// LastWritten implements storage.Logs.
func (n *Node) LastWritten(ctx context.Context, region string) (written time.Time, _ error) {
	if log := n.db.Logs[region]; len(log) > 0 {
		written = log[len(log)-1].Written
	}
	return written, n.Reply(ctx)
}

// TrimLog implements storage.Logs.
func (n *Node) TrimLog(ctx context.Context, before time.Time) error {
	for region, log := range n.db.Logs {
		n.db.Logs[region] = slices.DeleteFunc(slices.Clone(log), func(r ledger.Record) bool { return n.db.stored[r.At].Before(before) })
	}
	return n.Reply(ctx)
}

// Records reads on in a region's log, up to limit records.
func (db *DB) Records(region string, after ledger.Cursor, limit int) ([]ledger.Record, error) {
	log := db.Logs[region]
	from, found := slices.BinarySearchFunc(log, after, func(r ledger.Record, c ledger.Cursor) int { return r.At.Compare(c) })
	if found {
		from++
	}
	return ledger.Continuing(after, db.Cursors[region], log[from:][:min(limit, len(log)-from)])
}

// Trim drops all but the last keep records of each log.
func (db *DB) Trim(keep int) {
	for region, log := range db.Logs {
		db.Logs[region] = log[max(0, len(log)-keep):]
	}
}

// Page encodes some entries with their rivals, as a fetch of everything sends them.
func Page(entries []ledger.Entry) ([]byte, error) {
	var page peerv1.Payload
	for _, e := range entries {
		for _, b := range e.Versions() {
			data, err := b.Encode()
			if err != nil {
				return nil, err
			}
			page.Versions = append(page.Versions, data)
		}
	}
	return proto.Marshal(&page)
}
