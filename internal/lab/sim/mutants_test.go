//go:build mutants

package sim

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/testkit/testmutant"
)

// TestItBites takes one safeguard at a time out of the product's source, and
// requires the simulation to name the promise that breaks.
func TestItBites(t *testing.T) {
	for _, mutant := range []struct{ name, file, safeguard, without, broken string }{
		{"fence", "core/ledger/tenure.go", "if t.Owner != tx.Name {", "if false {", `\[fence\]`},
		{"barrier", "core/ledger/rides.go", "s.Position <= c.Cleared", "true", `\[P4\] links are up`},
		{"replay wait", "core/ledger/judge.go", "!c.Horizon.Reached(tx.Cursors)", "false", `\[replay\]`},
		{"doubt", "core/ledger/horizon.go", "len(h.Silent) > 0", "false", `\[doubt\]`},
		{"other clock", "core/ledger/clock.go", "writer != r.Number", "false", `\[clocks\]`},
		{"freeze", "core/ledger/ownership.go", "return ErrFreezeLapsed", "", `\[no fork\]`},
		{"look before a late retry", "region/payment/step.go", "s.now.Sub(search.Since) > keyTrust", "false", `\[P5\] two (holds|charges)`},
	} {
		t.Run(mutant.name, func(t *testing.T) {
			overlay := testmutant.Overlay(t, filepath.Join("..", "..", mutant.file), mutant.safeguard, mutant.without)
			run := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSchedules$", ".")
			run.Env = append(os.Environ(), schedulesVariable+"=", seedVariable+"=")
			output, err := run.CombinedOutput()
			require.Error(t, err, "the simulation passes without the %s", mutant.name)
			report := regexp.MustCompile(mutant.broken + `.*\n\s*replay: ` + seedVariable + `=\d+`).Find(output)
			require.NotEmpty(t, report, "it fails for another reason:\n%s", output)
			t.Logf("%s", report)
		})
	}
}
