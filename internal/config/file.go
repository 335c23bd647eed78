package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxTextBytes is the most that a file of settings, keys or tokens may hold.
const MaxTextBytes = 4 << 20

// ReadFile reads a file of up to limit bytes, which is a whole number of MiB. It stops
// there, so that a wrong path to a huge file or a device costs nothing.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s %s", path, tooLarge(limit))
	}
	return data, err
}

func tooLarge(limit int) string { return fmt.Sprintf("is larger than the limit of %d MiB", limit>>20) }

// ReadText reads a file that any editor or shell may have saved, without the white
// space around its text.
func ReadText(file string) (string, error) {
	data, err := ReadFile(file, MaxTextBytes)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.TrimSpace(string(data)), err
}
