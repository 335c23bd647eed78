package tripfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"time"

	"github.com/paulmach/orb"
)

// timing is when a trip starts and how long it takes, under one date order.
type timing struct {
	start    time.Time
	duration time.Duration
}

// timingOf leaves the duration unknown if the end is missing or too early.
func timingOf(start, end time.Time) timing {
	if !end.After(start) {
		return timing{start: start}
	}
	return timing{start, end.Sub(start)}
}

// record is a trip from a file whose date order may not be known yet.
type record struct {
	line            int
	pickup, dropoff orb.Point
	fare            float64
	timings         [orderCount]timing
}

// recordOf is the record of a trip whose date order is known.
func recordOf(trip Trip) record {
	t := timing{trip.Start, trip.Duration}
	return record{trip.Line, trip.Pickup, trip.Dropoff, trip.Fare, [orderCount]timing{t, t, t}}
}

// appendTo writes a byte with the length of the rest, five floats, and varints for the
// line and the timings: only the first of those, if all are alike.
func (r record) appendTo(data []byte) []byte {
	at := len(data)
	data = append(data, 0)
	for _, f := range [...]float64{r.pickup[0], r.pickup[1], r.dropoff[0], r.dropoff[1], r.fare} {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(f))
	}
	data = binary.AppendVarint(data, int64(r.line))
	timings := r.timings[:]
	if timings[monthFirst] == timings[dayFirst] && timings[dayFirst] == timings[yearFirst] {
		timings = timings[:1]
	}
	for _, t := range timings {
		for _, n := range [...]int64{t.start.Unix(), int64(t.start.Nanosecond()), int64(t.duration)} {
			data = binary.AppendVarint(data, n)
		}
	}
	data[at] = byte(len(data) - at - 1)
	return data
}

// readTrip reads the next record under a date order, or returns io.EOF.
func readTrip(r *bufio.Reader, order dateOrder) (trip Trip, err error) {
	length, err := r.ReadByte()
	if err != nil {
		return trip, err
	}
	data, err := r.Peek(int(length))
	if errors.Is(err, io.EOF) {
		return trip, io.ErrUnexpectedEOF
	} else if err != nil {
		return trip, err
	}
	for _, f := range [...]*float64{&trip.Pickup[0], &trip.Pickup[1], &trip.Dropoff[0], &trip.Dropoff[1], &trip.Fare} {
		*f, data = math.Float64frombits(binary.LittleEndian.Uint64(data)), data[8:]
	}
	varint := func() int64 {
		n, size := binary.Varint(data)
		data = data[size:]
		return n
	}
	trip.Line = int(varint())
	for read := monthFirst; read <= order && len(data) > 0; read++ {
		trip.Start, trip.Duration = time.Unix(varint(), varint()).UTC(), time.Duration(varint())
	}
	_, err = r.Discard(int(length))
	return trip, err
}
