package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/onecab/onecab/internal/base/batch"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// commit stores what came from a peer.
func (r *Replicator) commit(ctx context.Context, c ledger.Command) error {
	if err := r.mesh.Ready(); err != nil {
		return err
	}
	return r.db.Ledger.Commit(ctx, c)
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
	// The database refused something. Applying each record as a page skips only the bad
	// versions, but keeps no copy of the record to pass on.
	for _, record := range d.records {
		news := ledger.ReadNews(record.Payload)
		if _, err := r.applyPage(ctx, ledger.ApplyPage{From: record.Region, Record: fmt.Sprintf("%s/%d", record.Region, record.At.Position), News: news}); err != nil {
			return err
		}
		if err := r.commit(ctx, &ledger.AdoptCursors{From: record.Region, Cursors: ledger.Cursors{record.Region: record.At}, Tenures: news.Tenures, Partial: true}); err != nil {
			return err
		}
	}
	return nil
}

// applyPage stores news, and returns how many of its versions were fresh. A version that
// the database refuses is skipped with an alarm, so that it blocks no other.
func (r *Replicator) applyPage(ctx context.Context, whole ledger.ApplyPage) (fresh int, err error) {
	// Item 0 is everything except the versions. It goes first, so that a tenure is stored
	// before the writes made under it.
	errs := batch.Bisect(1+len(whole.News.Versions), ledger.ErrBadData, func(from, to int) error {
		part := whole
		if from > 0 {
			part.News = ledger.News{}
		}
		part.News.Versions = whole.News.Versions[max(from-1, 0) : to-1]
		err := r.commit(ctx, &part)
		if err == nil {
			fresh += part.Fresh
		}
		return err
	})
	for i, err := range errs {
		if i > 0 && errors.Is(err, ledger.ErrBadData) {
			err = r.skip(ctx, whole.News.Versions[i-1].ID, cmp.Or(whole.Record, whole.From), err)
		}
		if err != nil {
			return fresh, err
		}
	}
	return fresh, nil
}

func (r *Replicator) skip(ctx context.Context, id booking.ID, source string, cause error) error {
	slog.Error("skipped a peer's version of a booking", "booking", id.String(), "source", source, "error", cause)
	message := fmt.Sprintf("its version from %s was skipped; the row with the digest %x, or one with its rider or driver, may be damaged", source, id.Digest)
	return r.db.Alarms.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmUnapplied, Subject: id.String(), Message: message})
}
