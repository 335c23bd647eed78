package sandbox

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// entry is all that one request changed, and one line of the journal.
type entry struct {
	Intent *Intent  `json:",omitempty"`
	Key    *usedKey `json:",omitempty"`
}

// journal is a file of entries. It is not synced, so it outlives a killed process
// but perhaps not a power cut. A nil journal keeps nothing.
type journal struct {
	file *os.File
	end  int64 // of the last whole line; the next one overwrites anything torn beyond
}

func openJournal(path string, apply func(entry)) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the sandbox's journal: %w", err)
	}
	j := &journal{file: file}
	if err := j.replay(apply); err != nil {
		return nil, errors.Join(fmt.Errorf("read the sandbox's journal %s: %w", path, err), j.close())
	}
	return j, nil
}

func (j *journal) replay(apply func(entry)) error {
	lines := bufio.NewReader(j.file)
	for number := 1; ; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // a line with no end was never answered
		}
		if err != nil {
			return err
		}
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		apply(e)
		j.end += int64(len(line))
	}
}

func (j *journal) append(e entry) error {
	if j == nil {
		return nil
	}
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	n, err := j.file.WriteAt(append(line, '\n'), j.end)
	if err != nil {
		return err
	}
	j.end += int64(n)
	return nil
}

func (j *journal) close() error {
	if j == nil {
		return nil
	}
	return j.file.Close()
}
