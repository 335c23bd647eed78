package tripfile

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
)

// tripsPerRun trips are in memory at a time.
const tripsPerRun = 1 << 18

// spool sorts any number of trips in bounded memory: it keeps them in runs, sorts each
// in its place once the date order is known, and merges them as they are read.
type spool struct {
	runLength int
	// file holds the full runs, and is nil until there is one. It has no name, so it goes with the process.
	file *os.File
	runs []*io.SectionReader
	end  int64

	last       []byte // the run that is not full
	lastLength int
}

func (s *spool) add(r record) error {
	s.last = r.appendTo(s.last)
	if s.lastLength++; s.lastLength < s.runLength {
		return nil
	}
	if s.file == nil {
		var err error
		if s.file, err = os.CreateTemp("", "onecab-trips-"); err != nil {
			return spoolError(err)
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return spoolError(err)
		}
	}
	n, err := s.file.WriteAt(s.last, s.end)
	s.runs = append(s.runs, io.NewSectionReader(s.file, s.end, int64(n)))
	s.end, s.last, s.lastLength = s.end+int64(n), s.last[:0], 0
	return spoolError(err)
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("a long file is sorted in a temporary one; set TMPDIR to a folder with room: %w", err)
}

// readers returns a reader for each run, the last included.
func (s *spool) readers() (readers []*bufio.Reader) {
	for _, run := range s.runs {
		readers = append(readers, bufio.NewReaderSize(io.NewSectionReader(run, 0, run.Size()), bufferBytes))
	}
	return append(readers, bufio.NewReader(bytes.NewReader(s.last)))
}

// sort gives the trips their times under a date order, and drops those that keep refuses.
func (s *spool) sort(order dateOrder, keep func(Trip) bool) error {
	trips := make([]Trip, 0, min(len(s.runs)*s.runLength+s.lastLength, s.runLength))
	sorted := make([]byte, 0, cap(s.last))
	for i, run := range s.readers() {
		trips, sorted = trips[:0], sorted[:0]
		for trip, err := readTrip(run, order); !errors.Is(err, io.EOF); trip, err = readTrip(run, order) {
			if err != nil {
				return spoolError(err)
			}
			if keep(trip) {
				trips = append(trips, trip)
			}
		}
		slices.SortFunc(trips, compareTrips)
		for _, trip := range trips {
			sorted = recordOf(trip).appendTo(sorted)
		}
		if i == len(s.runs) {
			s.last = sorted
			break
		}
		// A record only shrinks as its other readings go, so the run fits where it was.
		_, start, _ := s.runs[i].Outer()
		if _, err := s.file.WriteAt(sorted, start); err != nil {
			return spoolError(err)
		}
		s.runs[i] = io.NewSectionReader(s.file, start, int64(len(sorted)))
	}
	return nil
}

func compareTrips(a, b Trip) int {
	return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Line, b.Line))
}

// merged yields the trips of the sorted runs in order.
func (s *spool) merged() iter.Seq2[Trip, error] {
	return func(yield func(Trip, error) bool) {
		var next heads
		advance := func(h *head) bool {
			var err error
			switch h.trip, err = readTrip(h.run, monthFirst); { // all orders read alike by now
			case err == nil:
				heap.Push(&next, h)
			case !errors.Is(err, io.EOF):
				yield(Trip{}, spoolError(err))
				return false
			}
			return true
		}
		for _, run := range s.readers() {
			if !advance(&head{run: run}) {
				return
			}
		}
		for len(next) > 0 {
			if h, _ := heap.Pop(&next).(*head); !yield(h.trip, nil) || !advance(h) {
				return
			}
		}
	}
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // its content is of no more use
	}
}

// head is a run and its next trip.
type head struct {
	trip Trip
	run  *bufio.Reader
}

// heads is a heap.Interface.
type heads []*head

func (h *heads) Len() int           { return len(*h) }
func (h *heads) Less(i, j int) bool { return compareTrips((*h)[i].trip, (*h)[j].trip) < 0 }
func (h *heads) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *heads) Push(x any) {
	pushed, _ := x.(*head)
	*h = append(*h, pushed)
}

func (h *heads) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
