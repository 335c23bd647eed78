package memstore

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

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
