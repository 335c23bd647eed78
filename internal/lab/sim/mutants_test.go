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
		// In the ledger and the rules.
		{"fence", "core/ledger/tenure.go", "if t.Owner != tx.Name {", "if false {", `\[fence\]`},
		{"doubt", "core/ledger/horizon.go", "len(h.Silent) > 0", "false", `\[doubt\]`},
		{"other clock", "core/ledger/clock.go", "writer != r.Number", "false", `\[clocks\]`},
		{"freeze", "core/ledger/ownership.go", "return ErrFreezeLapsed", "", `\[(handover|no fork)\]`},
		{"lineage", "core/booking/lineage.go", "len(other.Lineage) > 0", "false", `\[heal\]`},
		{"look before a late retry", "region/payment/step.go", "s.now.Sub(search.Since) > keySurelyKnown", "false", `\[P5\] two (holds|charges)`},

		// In the loops.
		{"barrier", "mesh/replication/barrier.go", "p.Reachable() && r.exchange", "false && r.exchange", `\[P4\] links are up`},
		{"first direction of the barrier", "mesh/replication/barrier.go", "theirs != nil", "false", `\[P4\] links are up`},
		{"second direction of the barrier", "mesh/replication/barrier.go", "r.awaitCursor(ctx, p.Name, theirs)", "r.awaitCursor(ctx, p.Name, ledger.Cursor{Tag: theirs.Tag})", `\[P4\] links are up`},
		{"replay before judging", "mesh/reconcile/reconcile.go", "if len(ids) > 0 {", "if false {", `\[(replay|doubt)\]`},
		{"fetch before a handover", "mesh/ownership/handover.go", "_, err = m.Replicator.Fetch(ctx, owner, false); err != nil", "false", `\[handover\]`},
		{"check for gaps before a handover", "mesh/ownership/handover.go", "len(gaps) > 0", "false", `\[handover\]`},
		{"relay of a lost tail", "mesh/replication/gaps.go", "len(state.Tenures.OwnedBy(region)) == 0", "false", `\[agreement\]`},
		{"end of a broken fetch", "mesh/replication/gaps.go", "&ledger.AbandonFetch{From: p.Name}", "&ledger.AdoptCursors{From: p.Name}", `\[(agreement|P6)\]`},
		{"fetch in a recovery", "mesh/ownership/recover.go", "m.Replicator.Fetch(ctx, p, true)", "m.Replicator.Fetch(ctx, p, false)", `\[(P6|agreement)\]`},
	} {
		t.Run(mutant.name, func(t *testing.T) {
			overlay := testmutant.Overlay(t, filepath.Join("..", "..", mutant.file), mutant.safeguard, mutant.without)
			run := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestSchedules$", ".")
			run.Env = append(os.Environ(), schedulesVariable+"=20000", seedVariable+"=")
			output, err := run.CombinedOutput()
			require.Error(t, err, "the simulation passes without the %s", mutant.name)
			report := regexp.MustCompile(mutant.broken + `.*\n\s*replay: ` + seedVariable + `=\d+`).Find(output)
			require.NotEmpty(t, report, "it fails for another reason:\n%s", output)
			t.Logf("%s", report)
		})
	}
}
