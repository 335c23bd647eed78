package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// RecordBytes is the size at which a log record is closed and another begun.
const RecordBytes = 128 << 10

var (
	// ErrBehind means that the records that follow a cursor are not to be had,
	// so only a fetch of everything can bring it up to date.
	ErrBehind = errors.New("the cursor is behind the retained log")
	// ErrDiverged means that a log no longer holds what was once read from it.
	ErrDiverged = errors.New("the log has lost or rewritten its history")
)

// Cursor names one record of a region's log. The zero Cursor is its start.
type Cursor struct {
	Incarnation int32 // the log's identity, which a recovery renews
	Position    int64 // counts from 1, with no gaps
	Tag         int64 // random, to tell a rewritten record from the original
}

// Compare orders cursors of one log.
func (c Cursor) Compare(other Cursor) int {
	return cmp.Or(cmp.Compare(c.Incarnation, other.Incarnation), cmp.Compare(c.Position, other.Position))
}

// Cursors holds a cursor for each region's log.
type Cursors map[string]Cursor

// Record is one entry of a region's log.
type Record struct {
	Region      string
	At          Cursor
	PreviousTag int64
	Written     time.Time
	Payload     []byte // an encoded peerv1.Payload
}

// Continuing checks records that were read in order from a log with the given head. It returns
// those that follow after with no gap, or ErrBehind or ErrDiverged if the log does not
// continue from there.
func Continuing(after, head Cursor, records []Record) ([]Record, error) {
	for i, r := range records {
		if r.At.Position != after.Position+1+int64(i) {
			records = records[:i]
			break
		}
	}
	switch order := after.Compare(head); {
	case order > 0, order == 0 && after.Tag != head.Tag:
		return nil, ErrDiverged
	case after.Incarnation < head.Incarnation, order < 0 && len(records) == 0:
		return nil, ErrBehind
	case len(records) > 0 && records[0].PreviousTag != after.Tag:
		return nil, ErrDiverged
	}
	return records, nil
}

// News is a decoded payload.
type News struct {
	Versions        []*booking.Booking
	Tenures         []Tenure
	Conflicts       []*onecabv1.Conflict
	FetchEverything bool    // the writer may hold versions that are in no log
	Flaws           []error // what could not be read; the rest is good

	encoded encodings
}

// ReadNews decodes as much of a payload as can be.
func ReadNews(payload []byte) News {
	var p peerv1.Payload
	if err := proto.Unmarshal(payload, &p); err != nil {
		return News{Flaws: []error{fmt.Errorf("decode a log record: %w", err)}}
	}
	news := News{Versions: make([]*booking.Booking, 0, len(p.GetVersions())), encoded: make(encodings, len(p.GetVersions()))}
	news.FetchEverything = p.GetFetchEverything()
	for _, data := range p.GetVersions() {
		if b, err := booking.Decode(data); err != nil {
			news.Flaws = append(news.Flaws, err)
		} else {
			news.Versions, news.encoded[b] = append(news.Versions, b), data
		}
	}
	for _, wire := range p.GetTenures() {
		if t := TenureFromWire(wire); !t.Valid() {
			news.Flaws = append(news.Flaws, fmt.Errorf("the tenure of %q is malformed", t.City))
		} else {
			news.Tenures = append(news.Tenures, t)
		}
	}
	for _, c := range p.GetConflicts() {
		if !c.GetDecideTime().IsValid() || c.GetDecideTime().GetSeconds() < 0 || !storable(c.GetId(), c.GetCityId()) {
			news.Flaws = append(news.Flaws, fmt.Errorf("the conflict %q is malformed", c.GetId()))
		} else {
			news.Conflicts = append(news.Conflicts, c)
		}
	}
	return news
}

func storable(names ...string) bool { return !slices.ContainsFunc(names, booking.BadName) }

// outbox gathers the record that the region is about to append.
type outbox struct {
	payload peerv1.Payload
	bytes   int
	trail   Trail // to that record, once asked for
}

// nextPosition is where the region's next record will stand.
func (tx *txn) nextPosition() int64 { return tx.Cursors[tx.Name].Position + 1 }

func (tx *txn) nextRecord() Trail {
	if tx.outbox.trail == nil {
		tx.outbox.trail = trailTo(tx.Name, Cursor{Incarnation: tx.Cursors[tx.Name].Incarnation, Position: tx.nextPosition()})
	}
	return tx.outbox.trail
}

func (tx *txn) logVersion(b *booking.Booking) {
	data, err := b.Encode()
	if err != nil {
		tx.fail(fmt.Errorf("%w: %w", ErrBadData, err))
	}
	tx.changes.encoded[b] = data
	tx.outbox.payload.Versions = append(tx.outbox.payload.Versions, data)
	tx.logged(len(data))
}

func (tx *txn) logTenure(t Tenure) {
	wire := t.Wire()
	tx.outbox.payload.Tenures = append(tx.outbox.payload.Tenures, wire)
	tx.logged(proto.Size(wire))
}

func (tx *txn) logConflict(c *onecabv1.Conflict) {
	tx.changes.Conflicts = append(tx.changes.Conflicts, c)
	tx.outbox.payload.Conflicts = append(tx.outbox.payload.Conflicts, c)
	tx.logged(proto.Size(c))
}

func (tx *txn) logged(bytes int) {
	if tx.outbox.bytes += bytes; tx.outbox.bytes >= RecordBytes {
		tx.flush()
	}
}

// flush appends the outbox to the region's log.
func (tx *txn) flush() {
	if tx.outbox.bytes == 0 {
		return
	}
	payload, err := proto.Marshal(&tx.outbox.payload)
	tx.fail(err)
	head := tx.Cursors[tx.Name]
	tx.append(Record{
		Region:      tx.Name,
		At:          Cursor{head.Incarnation, tx.nextPosition(), tx.Random()},
		PreviousTag: head.Tag,
		Written:     tx.now,
		Payload:     payload,
	})
	tx.outbox = outbox{}
}

func (tx *txn) append(r Record) {
	tx.changes.Records = append(tx.changes.Records, r)
	tx.moveCursor(r.Region, r.At)
}

func (tx *txn) moveCursor(region string, to Cursor) {
	tx.Cursors[region], tx.changes.Cursors[region] = to, to
}
