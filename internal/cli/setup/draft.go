package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/onecab/onecab/internal/config/topology"
)

const (
	public fs.FileMode = 0o644
	secret fs.FileMode = 0o600
)

// draft is changes to a directory. None is written until all are known to be good.
type draft struct {
	dir   string
	files map[string]file // by path
}

type file struct {
	data     []byte
	mode     fs.FileMode
	replaces bool
}

func newDraft(dir string) *draft { return &draft{dir, map[string]file{}} }

func (d *draft) path(name string) string { return filepath.Join(d.dir, name) }

// create drafts a file that must not exist yet.
func (d *draft) create(name string, mode fs.FileMode, data []byte) {
	d.files[d.path(name)] = file{data, mode, false}
}

// update drafts a file that may exist, unless the draft itself creates it.
func (d *draft) update(name string, mode fs.FileMode, data []byte) {
	earlier, drafted := d.files[d.path(name)]
	d.files[d.path(name)] = file{data, mode, !drafted || earlier.replaces}
}

// read returns a file as it will be.
func (d *draft) read(path string) ([]byte, error) {
	if f, ok := d.files[path]; ok {
		return f.data, nil
	}
	return topology.ReadFile(path)
}

// write carries the draft out, and returns the paths of its files.
func (d *draft) write() ([]string, error) {
	paths := slices.Sorted(maps.Keys(d.files))
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil && !d.files[path].replaces {
			return nil, fmt.Errorf("%s exists, and init overwrites nothing", path)
		}
	}
	for _, path := range paths {
		f := d.files[path]
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), renameio.WriteFile(path, f.data, f.mode)); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
