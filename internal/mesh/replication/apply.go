package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// commit stores what came from a peer.
func (r *Replicator) commit(ctx context.Context, c ledger.Command) error {
	if err := r.mesh.Ready(); err != nil {
		return err
	}
	return r.store.Commit(ctx, c)
}

// decoded is records that are ready to apply.
type decoded struct {
	records []ledger.Record
	command *ledger.Apply
}

func decode(wire []*peerv1.Record) decoded {
	records := ledger.RecordsFromWire(wire)
	return decoded{records, ledger.NewApply(records)}
}

// apply stores records that continue from the region's cursors.
func (r *Replicator) apply(ctx context.Context, d decoded) error {
	if len(d.records) == 0 {
		return nil
	}
	if err := r.commit(ctx, d.command); !errors.Is(err, ledger.ErrBadData) {
		return err
	}
	// The records are taken as a fetch of everything would be, and not kept to pass on.
	for _, record := range d.records {
		news := ledger.ReadNews(record.Payload)
		if _, err := r.absorb(ctx, ledger.Absorb{From: record.Region, Record: fmt.Sprintf("%s/%d", record.Region, record.At.Position)}, news); err != nil {
			return err
		}
		if err := r.commit(ctx, &ledger.Adopt{From: record.Region, Cursors: ledger.Cursors{record.Region: record.At}, Tenures: news.Tenures, Partial: true}); err != nil {
			return err
		}
	}
	return nil
}

// absorb stores news, and returns how many of its versions were fresh. It halves
// what the database refuses, so that one bad booking blocks no other.
func (r *Replicator) absorb(ctx context.Context, from ledger.Absorb, news ledger.News) (fresh int, err error) {
	c := &ledger.Absorb{From: from.From, Record: from.Record, News: news}
	switch err = r.commit(ctx, c); {
	case err == nil:
		return c.Fresh, nil
	case !errors.Is(err, ledger.ErrBadData), len(news.Versions) == 0:
		return 0, err
	}

	half := len(news.Versions) / 2
	if half == 0 {
		id, source := news.Versions[0].ID, cmp.Or(from.Record, from.From)
		slog.Error("skipped a peer's version of a booking", "booking", id.String(), "source", source, "error", err)
		message := fmt.Sprintf("its version from %s was skipped; the row with the digest %x, or one with its rider or driver, may be damaged", source, id.Digest)
		if err := r.store.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmUnapplied, Subject: id.String(), Message: message}); err != nil {
			return 0, err
		}
		news.Versions = nil
	} else if fresh, err = r.absorb(ctx, from, ledger.News{Versions: news.Versions[:half]}); err != nil {
		return 0, err
	}
	news.Versions = news.Versions[half:]
	rest, err := r.absorb(ctx, from, news)
	return fresh + rest, err
}
