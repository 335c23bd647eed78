// Package drill_test runs the central drills, and shows that drills are safe on a
// live cluster and fail on a broken one. The drills that must pass take turns, since
// a cluster that is starved of processor time sees faults that nobody made.
package drill_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/drill/check"
	"github.com/onecab/onecab/internal/lab/drill/report"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

// outcome is how a run of onecab drill ended.
type outcome struct {
	report.Report
	status int
	stderr string
}

// start adds the flags for a JSON result to a command, and starts it.
func start(t *testing.T, cmd *exec.Cmd) (wait func() outcome) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Args = append(cmd.Args, "--output", "json", "--out", t.TempDir())
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // it has usually ended
	return func() (o outcome) {
		_ = cmd.Wait() // the status says how it ended
		o.status, o.stderr = cmd.ProcessState.ExitCode(), stderr.String()
		if cmd.ProcessState.Exited() {
			require.NoError(t, json.Unmarshal(stdout.Bytes(), &o.Report), o.stderr)
		}
		return o
	}
}

func (o outcome) requirePassed(t *testing.T) {
	t.Helper()
	require.Zero(t, o.status, "%s\n%s", o.stderr, o.recheck(t).Stdout)
	for _, p := range o.Promises {
		assert.Equal(t, check.Pass, p.Verdict, p.ID)
	}
}

func (o outcome) recheck(t *testing.T) tc.Output {
	return tc.Run(t, "drill", "check", filepath.Join(o.Dir, report.HistoryFile))
}

func drillFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestCrashesAndAHandoverOnAThrowawayCluster(t *testing.T) {
	o := start(t, tc.Command(t, "drill", "run", "--local", "--seed", "1", drillFile(t, `
duration: 12s
timeline:
  - {at: 1s, do: move, to: secondary}
  - {at: 3s, do: kill-node, region: secondary, for: 2s}
  - {at: 3s, do: lose-redis, region: third, for: 2s}
  - {at: 7s, do: restart-database, for: 2s}
expect: {max_conflicts: 0}
`)))()
	o.requirePassed(t)
	assert.FileExists(t, filepath.Join(o.Dir, report.HTMLFile))

	again := o.recheck(t)
	assert.Zero(t, again.Status)
	assert.Contains(t, again.Stdout, "mine: PASS")
}

// The faults of three built-in drills share a cluster, and a stretch of waiting.
func TestDatabaseFaultsOnAThrowawayCluster(t *testing.T) {
	o := start(t, tc.Command(t, "drill", "run", "--local", "--seed", "1", drillFile(t, `
duration: 16s
traffic: {riders: 1, drivers: 2, lost_answer: 0%}
timeline:
  - {at: 2s, do: hang-database, region: owner, for: 7s, alarm: CANNOT_COMMIT}
  - {at: 2s, do: wrong-clock, region: secondary, by: 200s, for: 6s, alarm: CLOCK_SKEW}
  - {at: 9s, do: read-only-database, region: secondary, for: 6s, alarm: CANNOT_COMMIT}
expect: {others_success: 99%, max_overstated: 0%, max_spoiled_rides: 0, max_conflicts: 0}
`)))()
	o.requirePassed(t)
}

func TestAMistakeStopsADrillBeforeAnythingRuns(t *testing.T) {
	for mistake, text := range map[string]string{
		"mine.yaml: line 3: for must be a time with its unit": "timeline:\n  - {at: 1s, do: move, to: third}\n  - {at: 2s, do: isolate, region: owner, for: 5}\n",
		`mine.yaml: line 2: there is no region "mars-1"`:      "timeline:\n  - {at: 1s, do: move, to: mars-1}\n",
	} {
		out := tc.Run(t, "drill", "run", drillFile(t, text), "--local")
		assert.Equal(t, 1, out.Status)
		assert.Regexp(t, `^onecab: \S*`+mistake, out.Stderr, "it is the first thing said")
	}
}
