// Package tripfile reads CSV files of taxi trips, as cities publish them and
// as spreadsheets save them. docs/trip-files.md describes the format.
package tripfile

import (
	"io"
	"iter"
	"slices"
	"time"

	"github.com/paulmach/orb"
)

// Trip is one usable row.
type Trip struct {
	// Line is where the row starts in the file, counted from 1.
	Line            int
	Pickup, Dropoff orb.Point
	// Start is in UTC, and a time without an offset keeps its clock reading.
	// It is zero if the file has no pickup time column.
	Start time.Time
	// Duration is 0 if unknown.
	Duration time.Duration
	// Fare is in major currency units, and 0 if unknown or negative.
	Fare float64
}

// Options overrides what Read would work out from the file.
type Options struct {
	// Columns maps a role to the header of its column, or to "" to go without
	// it. The roles are pickup-latitude, pickup-longitude, dropoff-latitude,
	// dropoff-longitude, pickup-time, dropoff-time and fare, with pickup-date
	// and dropoff-date for files that keep the date in a column of its own.
	Columns map[string]string
	// DateOrder is "dmy", "mdy" or "ymd", or "" to decide from the file.
	DateOrder string
}

// Skip counts the rows that are unusable for one cause.
type Skip struct {
	Cause string `json:"cause"`
	Count int    `json:"count"`
	// FirstLines holds the lowest line numbers, ascending and five at most.
	FirstLines []int `json:"firstLines"`
}

const linesPerSkip = 5

// File is the content of a trip file.
type File struct {
	// Rows counts the rows below the header that are not blank.
	Rows int
	// Skips has one entry for each cause, in the order they were first met.
	Skips []Skip
	// Columns maps each role that was found to the header chosen for it.
	Columns map[string]string

	trips spool
}

// Read reads a whole trip file. It counts unusable rows in File.Skips, and
// fails when it could only go on by guessing or the file is past a size limit.
// A long file's trips go to a temporary file, which Close releases.
func Read(r io.Reader, opts Options) (*File, error) { return read(r, opts, tripsPerRun) }

func read(r io.Reader, opts Options, runLength int) (*File, error) {
	order, err := newOrderFinder(opts.DateOrder)
	if err != nil {
		return nil, err
	}
	if err := checkRoles(opts.Columns); err != nil {
		return nil, err
	}
	rows, err := openTable(r, opts.Columns)
	if err != nil {
		return nil, err
	}
	p := parser{
		rows:  rows,
		order: order,
		file:  &File{Skips: []Skip{}, Columns: rows.header.chosen(), trips: spool{runLength: runLength}},
	}
	if err := p.parse(); err != nil {
		p.file.Close()
		return nil, err
	}
	return p.file, nil
}

// Trips yields the usable rows by their starts, and then by their lines. It ends at the
// first error, and can be walked again.
func (f *File) Trips() iter.Seq2[Trip, error] { return f.trips.merged() }

// Close releases the trips.
func (f *File) Close() { f.trips.close() }

// Skip counts the row at line as unusable. It leaves Trips as it is.
func (f *File) Skip(cause string, line int) {
	i := slices.IndexFunc(f.Skips, func(s Skip) bool { return s.Cause == cause })
	if i < 0 {
		i = len(f.Skips)
		f.Skips = append(f.Skips, Skip{Cause: cause})
	}
	s := &f.Skips[i]
	s.Count++
	if at, _ := slices.BinarySearch(s.FirstLines, line); at < linesPerSkip {
		s.FirstLines = slices.Insert(s.FirstLines, at, line)
		s.FirstLines = s.FirstLines[:min(len(s.FirstLines), linesPerSkip)]
	}
}

// Skipped returns the number of unusable rows, whatever the cause.
func (f *File) Skipped() int {
	total := 0
	for _, s := range f.Skips {
		total += s.Count
	}
	return total
}
