package keyring

import (
	"cmp"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/onecab/onecab/internal/config"
)

// watched is a value that is parsed from files, and again when they change.
type watched[T any] struct {
	key     string // of the setting that names the files
	files   []string
	parse   func(texts []string) (T, error)
	current atomic.Pointer[version[T]]

	glimpsed, taken, refused []string
}

type version[T any] struct {
	value    T
	replaced chan struct{}
}

// get returns the zero value if there are no files.
func (w *watched[T]) get() (value T) {
	if e := w.current.Load(); e != nil {
		value = e.value
	}
	return value
}

// open parses the files for the first time.
func (w *watched[T]) open(m *config.Mistakes, key string, parse func([]string) (T, error), files ...string) {
	if len(files) == 0 || slices.Contains(files, "") {
		return
	}
	w.key, w.files, w.parse = key, files, parse
	texts, err := w.read()
	m.Note(key, cmp.Or(err, w.take(texts)))
}

// refresh takes up a change once two reads in a row agree, so as not to catch a
// file half written, or a certificate without its key. A file that is gone reads as
// empty: deleting a public key must withdraw it.
func (w *watched[T]) refresh() {
	texts, readErr := w.read()
	settled := slices.Equal(texts, w.glimpsed)
	if w.glimpsed = texts; !settled || slices.Equal(texts, w.taken) {
		return
	}
	// What was refused is tried again: a token may arrive before its key.
	if err := w.take(texts); err == nil {
		slog.Info("reloaded a credential", "setting", w.key)
	} else if !slices.Equal(texts, w.refused) {
		w.refused = texts
		slog.Error("a changed credential is unusable, so the old one stays", "setting", w.key, "error", cmp.Or(readErr, err))
	}
}

func (w *watched[T]) read() (texts []string, err error) {
	for _, file := range w.files {
		text, failed := config.ReadText(file)
		texts, err = append(texts, text), cmp.Or(err, failed)
	}
	return texts, err
}

func (w *watched[T]) take(texts []string) error {
	value, err := w.parse(texts)
	if err != nil {
		return err
	}
	w.taken = texts
	if old := w.current.Swap(&version[T]{value, make(chan struct{})}); old != nil {
		close(old.replaced)
	}
	return nil
}
