package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Mistake is one thing that is wrong with some settings.
type Mistake struct {
	// Source is the file, variable or flag that holds it.
	Source string `json:"source"`
	// Key is empty if the source as a whole is at fault.
	Key     string `json:"key"`
	Problem string `json:"problem"`
}

func (m Mistake) String() string {
	return strings.Join(slices.DeleteFunc([]string{m.Source, m.Key, m.Problem}, func(part string) bool { return part == "" }), ": ")
}

// Mistakes gathers what is wrong, so that it can all be put right in one go.
type Mistakes []Mistake

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, mistake := range m {
		lines[i] = mistake.String()
	}
	return strings.Join(lines, "\n")
}

// Require notes a mistake unless ok.
func (m *Mistakes) Require(ok bool, key, format string, args ...any) {
	if !ok {
		m.add(Mistake{Key: key, Problem: fmt.Sprintf(format, args...)})
	}
}

// Note notes an error, if there is one. Mistakes keep their own keys.
func (m *Mistakes) Note(key string, err error) {
	if others, ok := err.(Mistakes); ok { //nolint:errorlint // wrapped ones would lose the wrapper's words
		for _, mistake := range others {
			m.add(mistake)
		}
	} else if err != nil {
		m.add(Mistake{Key: key, Problem: err.Error()})
	}
}

// add keeps only a key's first mistake: later ones follow from it.
func (m *Mistakes) add(next Mistake) {
	if !slices.ContainsFunc(*m, func(earlier Mistake) bool { return earlier.Source == next.Source && earlier.Key == next.Key }) {
		*m = append(*m, next)
	}
}

// Unreadable reports whether nothing could be read from a source.
func (m Mistakes) Unreadable() bool { return len(m) > 0 && m[0].Key == "" }

// In returns the mistakes as those of a file, or nil if there are none.
func (m Mistakes) In(file string) error { return m.from(func(string) string { return file }) }

func (m Mistakes) from(source func(key string) string) error {
	if len(m) == 0 {
		return nil
	}
	var placed Mistakes
	for _, mistake := range m {
		mistake.Source = cmp.Or(mistake.Source, source(mistake.Key))
		placed.add(mistake)
	}
	return placed
}
