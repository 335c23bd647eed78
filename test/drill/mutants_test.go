//go:build mutants

package drill_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/check"
	"github.com/onecab/onecab/internal/testkit/testmutant"
)

// A mutation takes a safeguard out of the source, which is the only way there is to
// switch one off. The drill must then say what is broken.
type mutation struct{ file, safeguard, without, broken string }

var mutations = []mutation{{
	// An owner takes no notice of a higher epoch, and goes on writing.
	file: "core/ledger/tenure.go", safeguard: "if t.Epoch <= old.Epoch {", without: "if t.Epoch <= old.Epoch || old.Owner == tx.Name {",
	broken: `P2 is broken: ap-south-1 and eu-west-1 both still served bom`,
}, {
	// A booking lets go of its driver at the accept, in Redis and in PostgreSQL alike.
	file: "core/booking/turn.go", safeguard: "b.IsOpen() && t.isLive() {", without: "b.State == Matching && t.isLive() {",
	broken: `P3 is broken: \S+-driver-1 had both \S+ and .*\n  #\d+, .* accept `,
}}

// The mutations break different promises, so one build and one drill show both.
func TestABrokenClusterFailsItsDrill(t *testing.T) {
	t.Parallel()
	o := start(t, exec.Command(buildMutant(t), "drill", "run", "--local", "--seed", "1", drillFile(t, `
traffic: {riders: 3, drivers: 1, cancel: 0%}
timeline: [{at: 2s, do: failover, to: secondary}]
expect: {heal_within: 1s}
`)))()
	assert.Equal(t, 1, o.status)
	require.Equal(t, check.Fail, o.Verdict, o.stderr)
	verdict := o.recheck(t).Stdout
	for _, m := range mutations {
		assert.Regexp(t, m.broken, verdict)
	}
}

// buildMutant returns a onecab with every mutation.
func buildMutant(t *testing.T) (binary string) {
	t.Helper()
	var merged struct{ Replace map[string]string }
	for _, m := range mutations {
		text, err := os.ReadFile(testmutant.Overlay(t, filepath.Join("..", "..", "internal", m.file), m.safeguard, m.without))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &merged)) // which adds to the map
	}
	text, err := json.Marshal(merged)
	require.NoError(t, err)
	binary, overlay := filepath.Join(t.TempDir(), "onecab"), filepath.Join(t.TempDir(), "overlay.json")
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	args := []string{"build", "-overlay", overlay, "-buildvcs=false", "-ldflags=-s -w", "-o", binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race") // as this test was built, so that the dependencies are in the cache
	}
	output, err := exec.CommandContext(t.Context(), "go", append(args, "github.com/onecab/onecab/cmd/onecab")...).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}
