// Package upgrade_test runs the last release beside this build, and replaces it.
package upgrade_test

import (
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

var building sync.Mutex

// released builds the last release from git's history, and returns its binary.
func released(t *testing.T) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	source := output(t, exec.Command("../../scripts/released-source"))
	// Unoptimised, the release's own packages compile in a third of the time.
	build := exec.Command("go", "build", "-buildvcs=false", "-gcflags=github.com/onecab/onecab/...=-N -l -dwarf=false", "-ldflags=-s -w", "-o", "onecab")
	// With the test's own flag the libraries are in the build cache already.
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	build.Dir, build.Args = source, append(build.Args, "./cmd/onecab")
	output(t, build)
	return filepath.Join(source, "onecab")
}

// output runs a command that must succeed, and returns what it printed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	require.NoError(t, err, "%v: %s%s", cmd.Args, out, &complaints)
	return strings.TrimSpace(string(out))
}
