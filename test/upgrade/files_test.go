package upgrade_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/child"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/testkit/testdb"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func TestADeploymentsFilesStillServe(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "prod")
	output(t, tc.CommandOf(released(t), "init", dir))
	check := func() {
		cmd := tc.Command(t, "config", "check", "--config", filepath.Join(dir, india, "node.yaml"))
		cmd.Env = append(cmd.Env, "ONECAB_POSTGRES_URL="+testdb.Postgres(t), "ONECAB_REDIS_URL="+testdb.Redis(t))
		output(t, cmd)
	}
	check()
	output(t, tc.Command(t, "renew", dir))
	check()
}

func TestADevDirectoryKeepsItsRidesAndTokens(t *testing.T) {
	t.Parallel()
	dir, home := t.TempDir(), t.TempDir()
	args := []string{"dev", "--dir", dir, "--base-port", "0", "--regions", "1"}
	var token string
	// withDev calls the cluster while it runs, always with the first token that it issued.
	withDev := func(cmd *exec.Cmd, use func(tc.Caller)) {
		cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+home, "HOME="+home)
		dev, err := child.Start(cmd, syscall.SIGKILL)
		require.NoError(t, err)
		defer func() { assert.NoError(t, dev.Stop(syscall.SIGINT, tc.Patience)) }()
		var file cluster.File
		tc.Await(t, func(t *assert.CollectT) {
			file, err = cluster.ReadFile(filepath.Join(dir, cluster.FileName))
			require.NoError(t, err)
		})
		token = cmp.Or(token, file.Tokens.Backend)
		api, err := client.New([]string{file.Regions[india].GRPC}, token)
		require.NoError(t, err)
		defer func() { assert.NoError(t, api.Close()) }()
		use(tc.Caller{T: t, API: api})
	}

	r := newRide("bom", "overnight")
	withDev(tc.CommandOf(released(t), args...), func(at tc.Caller) {
		require.NoError(t, r.advance(tc.Context(t), at.API, booking.InTrip))
	})
	withDev(tc.Command(t, args...), func(at tc.Caller) {
		require.NoError(t, r.advance(tc.Context(t), at.API, booking.Completed))
		// The hold is in the sandbox's journal, and the capture finds it there.
		at.Await(r.id, func(b *onecabv1.Booking) bool { return b.GetPayment().GetState() == booking.Captured })
	})
}

// The release wrote the history, with: onecab drill run testdata/drill.yaml --local --seed 1
func TestADrillHistoryIsJudgedAsBefore(t *testing.T) {
	t.Parallel()
	history := filepath.Join(t.TempDir(), "history.json")
	require.NoError(t, os.WriteFile(history, []byte(output(t, exec.Command("gzip", "-dc", "testdata/history.json.gz"))), 0o600))
	out := tc.Run(t, "drill", "check", history)
	require.Zero(t, out.Status, out.Stdout+out.Stderr)
	require.Contains(t, out.Stdout, "PASS")
}
