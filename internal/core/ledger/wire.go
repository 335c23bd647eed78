package ledger

import (
	"time"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/wire/peerv1"
)

// Wire returns the part of t that regions share.
func (t Tenure) Wire() *peerv1.Tenure {
	return &peerv1.Tenure{City: t.City, Epoch: int32(t.Epoch), Owner: t.Owner, TakenFrom: t.TakenFrom}
}

// TenureFromWire is the inverse of Tenure.Wire.
func TenureFromWire(t *peerv1.Tenure) Tenure {
	return Tenure{City: t.GetCity(), Epoch: booking.Epoch(t.GetEpoch()), Owner: t.GetOwner(), TakenFrom: t.GetTakenFrom()}
}

// TenuresToWire is Tenure.Wire for a list.
func TenuresToWire(tenures []Tenure) []*peerv1.Tenure { return convert(tenures, Tenure.Wire) }

// TenuresFromWire is its inverse.
func TenuresFromWire(tenures []*peerv1.Tenure) []Tenure { return convert(tenures, TenureFromWire) }

// Wire names a record of a region's log to a peer.
func (c Cursor) Wire(region string) *peerv1.Cursor {
	return &peerv1.Cursor{Region: region, Incarnation: c.Incarnation, Position: c.Position, Tag: c.Tag}
}

// CursorFromWire is the inverse of Cursor.Wire.
func CursorFromWire(c *peerv1.Cursor) Cursor {
	return Cursor{c.GetIncarnation(), c.GetPosition(), c.GetTag()}
}

// Wire is Cursor.Wire for each log.
func (cs Cursors) Wire() (wire []*peerv1.Cursor) {
	for region, c := range cs {
		wire = append(wire, c.Wire(region))
	}
	return wire
}

// CursorsFromWire is the inverse of Cursors.Wire.
func CursorsFromWire(wire []*peerv1.Cursor) Cursors {
	cs := Cursors{}
	for _, c := range wire {
		cs[c.GetRegion()] = CursorFromWire(c)
	}
	return cs
}

// RecordsToWire prepares records for a peer.
func RecordsToWire(records []Record) []*peerv1.Record {
	return convert(records, func(r Record) *peerv1.Record {
		return &peerv1.Record{At: r.At.Wire(r.Region), PreviousTag: r.PreviousTag, Written: r.Written.UnixMicro(), Payload: r.Payload}
	})
}

// RecordsFromWire is its inverse.
func RecordsFromWire(wire []*peerv1.Record) []Record {
	return convert(wire, func(r *peerv1.Record) Record {
		return Record{r.GetAt().GetRegion(), CursorFromWire(r.GetAt()), r.GetPreviousTag(), time.UnixMicro(r.GetWritten()), r.GetPayload()}
	})
}

func convert[From, To any](items []From, one func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
