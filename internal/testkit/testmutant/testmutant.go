// Package testmutant lets a test build onecab with a safeguard taken out, so that
// no switch for that has to ship.
package testmutant

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Overlay returns an overlay, for the go command, in which a file is edited.
func Overlay(t testing.TB, file, from, to string) (overlay string) {
	t.Helper()
	file, err := filepath.Abs(file)
	require.NoError(t, err)
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(source), from), "%s must hold %q once; if the safeguard has moved, follow it here", file, from)

	dir := t.TempDir()
	mutated, overlay := filepath.Join(dir, filepath.Base(file)), filepath.Join(dir, "overlay.json")
	replacement, err := json.Marshal(map[string]any{"Replace": map[string]string{file: mutated}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(mutated, []byte(strings.Replace(string(source), from, to, 1)), 0o600))
	require.NoError(t, os.WriteFile(overlay, replacement, 0o600))
	return overlay
}
