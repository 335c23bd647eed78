package tripfile

import (
	"bytes"
	"errors"
	"io"
)

var errRowTooLong = errors.New("row is too long")

// source makes up for two things encoding/csv lacks: a bound on the size of a
// row, and lines that end in a lone CR, as Excel's Macintosh CSV has them.
type source struct {
	text     io.Reader
	sinceRow int  // bytes read since the table last reset it
	afterCR  bool // the latest byte was a CR, so an LF now would be its other half
}

// Read passes on the text with every line ending turned into LF.
func (s *source) Read(p []byte) (int, error) {
	if s.sinceRow > maxRowBytes {
		return 0, errRowTooLong
	}
	n, err := s.text.Read(p)
	s.sinceRow += n
	out, rest := p[:0], p[:n]
	for len(rest) > 0 {
		if s.afterCR && rest[0] == '\n' {
			rest = rest[1:]
		}
		var line []byte
		line, rest, s.afterCR = bytes.Cut(rest, []byte{'\r'})
		out = append(out, line...)
		if s.afterCR {
			out = append(out, '\n')
		}
	}
	return len(out), err
}
