package drill_test

import (
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/drill/check"
	"github.com/onecab/onecab/internal/testmutant"
)

// TestABrokenClusterFailsItsDrill builds onecab with a safeguard taken out of its
// source, which is the only way there is to switch one off.
func TestABrokenClusterFailsItsDrill(t *testing.T) {
	t.Parallel()
	for _, mutant := range []struct{ name, file, safeguard, without, drill, broken string }{{
		// An owner takes no notice of a higher epoch, and goes on writing.
		name: "fence", file: "ledger/tenure.go", safeguard: "if t.Epoch <= old.Epoch {", without: "if t.Epoch <= old.Epoch || old.Owner == tx.Name {",
		drill:  "{traffic: {riders: 2, drivers: 3}, timeline: [{at: 1s, do: failover, to: secondary}], expect: {heal_within: 1s}}",
		broken: `P2 is broken: ap-south-1 and eu-west-1 both still served bom`,
	}, {
		// A booking lets go of its driver at the accept, in Redis and in PostgreSQL alike.
		name: "claim", file: "booking/turn.go", safeguard: "b.IsOpen() && t.isLive() {", without: "b.State == Matching && t.isLive() {",
		drill:  "{traffic: {riders: 3, drivers: 1, cancel: 0%, two_devices: 50%}, timeline: [{at: 1s, do: move, to: secondary}]}",
		broken: `P3 is broken: \S+-driver-1 had both \S+ and .*\n  #\d+, .* accept `,
	}} {
		t.Run(mutant.name, func(t *testing.T) {
			binary := build(t, filepath.Join("..", "..", "internal", mutant.file), mutant.safeguard, mutant.without)
			o := start(t, exec.Command(binary, "drill", "run", drillFile(t, mutant.drill), "--local"))()
			assert.Equal(t, 1, o.status)
			require.Equal(t, check.Fail, o.Verdict, o.stderr)
			assert.Regexp(t, mutant.broken, o.recheck(t).Stdout)
		})
	}
}

// build returns a onecab in which one file is edited.
func build(t *testing.T, file, from, to string) (binary string) {
	t.Helper()
	binary = filepath.Join(t.TempDir(), "onecab")
	args := []string{"build", "-overlay", testmutant.Overlay(t, file, from, to), "-buildvcs=false", "-ldflags=-s -w", "-o", binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race") // as this test was built, so that the dependencies are in the cache
	}
	output, err := exec.CommandContext(t.Context(), "go", append(args, "github.com/onecab/onecab/cmd/onecab")...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
