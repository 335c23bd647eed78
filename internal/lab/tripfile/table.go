package tripfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxLines      = 50_000_000 // a month in New York is about 13 million
	maxRowBytes   = 1 << 20
	maxHeaderRows = 100
	bufferBytes   = 64 << 10 // also how far into the file the header may end
	delimiters    = ",;\t|"
)

// table yields the rows below a file's header.
type table struct {
	header    header
	overrides map[string]string
	source    *source
	csv       *csv.Reader
	line      int // where the latest row started
	maxLines  int
}

// row is valid until the next one is read.
type row struct {
	header *header
	fields []string
	line   int
	fault  string // why the fields cannot be matched to the header, if so
}

// cell returns "" for a column that the file or this row lacks.
func (r row) cell(of role) string {
	if i := r.header.index[of]; i != absent && i < len(r.fields) {
		return strings.TrimSpace(r.fields[i])
	}
	return ""
}

func openTable(r io.Reader, overrides map[string]string) (*table, error) {
	src := &source{text: transform.NewReader(r, unicode.BOMOverride(transform.Nop))}
	buffered := bufio.NewReaderSize(src, bufferBytes)
	head, err := buffered.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(bytes.TrimSpace(head)) == 0 {
		return nil, errors.New("the file is empty")
	}
	h, delimiter := findHeader(head, overrides)
	if err := h.err(); err != nil {
		return nil, err
	}
	return &table{header: h, overrides: overrides, source: src, csv: newCSV(buffered, delimiter), maxLines: maxLines}, nil
}

// findHeader tries every delimiter on the first rows and takes the row that
// names the most columns, which steps over titles and notes of any shape.
func findHeader(head []byte, overrides map[string]string) (best header, delimiter rune) {
	best = matchHeader(nil, overrides)
	for _, d := range delimiters {
		records := newCSV(bytes.NewReader(head), d)
		for range maxHeaderRows {
			fields, err := records.Read()
			if err != nil || isBlank(fields) {
				continue
			}
			h := matchHeader(fields, overrides)
			h.line, _ = records.FieldPos(0)
			if h.beats(&best) {
				best, delimiter = h, d
			}
			if h.err() == nil {
				return h, d
			}
		}
	}
	return best, delimiter
}

func newCSV(r io.Reader, delimiter rune) *csv.Reader {
	records := csv.NewReader(r)
	records.Comma = delimiter
	records.FieldsPerRecord = -1
	records.ReuseRecord = true
	records.TrimLeadingSpace = delimiter != '\t' // it would swallow empty fields
	return records
}

// next returns the next row that is not blank, or io.EOF.
func (t *table) next() (row, error) {
	for {
		r, err := t.read()
		if err != nil {
			return r, err
		}
		if r.line <= t.header.line || r.fault == "" && isBlank(r.fields) {
			continue
		}
		if !slices.ContainsFunc(r.fields, startsWithDigit) {
			err = t.checkForHeader(&r)
		}
		return r, err
	}
}

// checkForHeader catches the seam between files that were joined end to end.
func (t *table) checkForHeader(r *row) error {
	if again := matchHeader(r.fields, t.overrides); again.err() == nil {
		if again.index != t.header.index {
			return fmt.Errorf("line %d: a second header has the columns in other places; split the file there", r.line)
		}
		r.fault = "row repeats the header"
	}
	return nil
}

func (t *table) read() (row, error) {
	t.source.sinceRow = 0
	fields, err := t.csv.Read()
	r := row{header: &t.header, fields: fields}
	syntax, malformed := errors.AsType[*csv.ParseError](err)
	switch {
	case t.source.sinceRow > maxRowBytes:
		return r, fmt.Errorf("the row after line %d is longer than the limit of %d MiB; look for a quote that is not closed", t.line, maxRowBytes>>20)
	case malformed && syntax.Line > syntax.StartLine:
		// The quote has swallowed an unknown number of rows.
		return r, fmt.Errorf("line %d: a quote is not closed; close or remove it", syntax.StartLine)
	case malformed:
		r.line, r.fault = syntax.StartLine, "row has a stray quote"
	case err != nil:
		return r, err
	default:
		r.line, _ = t.csv.FieldPos(0)
		if width := len(t.header.names); len(fields) > width && !isBlank(fields[width:]) {
			r.fault = "row has more fields than the header"
		}
	}
	if t.line = r.line; t.line > t.maxLines {
		return r, fmt.Errorf("the file is longer than the limit of %d lines; split it", t.maxLines)
	}
	return r, nil
}

func isBlank(fields []string) bool {
	return !slices.ContainsFunc(fields, func(f string) bool { return strings.TrimSpace(f) != "" })
}

func startsWithDigit(field string) bool { return field != "" && isDigit(rune(field[0])) }
