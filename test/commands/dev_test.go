// Package commands_test uses the onecab command as a person or a script would.
package commands_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/child"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

// home is a user's machine, on which onecab runs as a process.
type home struct {
	t          *testing.T
	cache, dir string
}

func (h home) command(args ...string) *exec.Cmd {
	cmd := tc.Command(h.t, args...)
	// dev must not mistake the user's real database for its own.
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+h.cache, "HOME="+h.cache, "ONECAB_POSTGRES_URL=not for dev")
	return cmd
}

func (h home) run(args ...string) string {
	out, err := h.command(args...).CombinedOutput()
	return fmt.Sprint(string(out), err)
}

func (h home) file(t require.TestingT) (file cluster.File) {
	data, err := os.ReadFile(filepath.Join(h.dir, cluster.FileName))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &file))
	return file
}

func (h home) dev(args ...string) *child.Process {
	port := fmt.Sprint(tc.ReservePorts(h.t))
	process, err := child.Start(h.command(append([]string{"dev", "--dir", h.dir, "--base-port", port}, args...)...), syscall.SIGKILL)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = process.Stop(syscall.SIGINT, tc.Patience) })
	tc.Await(h.t, func(t *assert.CollectT) { require.Contains(t, h.run("status"), "bom (101)") })
	return process
}

// awaitNoProcesses waits until no live process is a node or the PostgreSQL of dir.
func (h home) awaitNoProcesses(pids ...string) {
	tc.Await(h.t, func(t *assert.CollectT) {
		states, _ := exec.Command("ps", "-o", "stat=", "-p", strings.Join(pids, ",")).Output()
		require.Regexp(t, `^(\s*Z\S*)*\s*$`, string(states))
	})
}

func (h home) pids() (pids []string) {
	for _, r := range h.file(h.t).Regions {
		pids = append(pids, fmt.Sprint(r.PID))
	}
	postmaster, err := os.ReadFile(filepath.Join(h.dir, "postgres", "postmaster.pid"))
	require.NoError(h.t, err)
	return append(pids, strings.Fields(string(postmaster))[0])
}

func TestDevNeedsNoSetUpKeepsItsDataAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	h := home{t, t.TempDir(), filepath.Join(t.TempDir(), "a cluster")}
	require.Contains(t, h.run("status"), "start one with onecab dev")
	dev := h.dev()
	book := []string{"book", "--rider", "rider", "--key", "key", "--pickup", "19.076, 72.878", "--dropoff", "19.1,72.87", "--fare", "350.5 inr"}
	require.Contains(t, h.run(book...), "350.50 INR")
	require.Contains(t, h.run("dev", "--dir", h.dir, "--base-port", "0"), "exit status 1", "two cannot share a directory")

	before := h.file(t)
	require.NoError(t, syscall.Kill(before.Regions[tc.India].PID, syscall.SIGKILL))
	tc.Await(t, func(t *assert.CollectT) {
		require.NotEqual(t, before.Regions[tc.India].PID, h.file(t).Regions[tc.India].PID)
	})
	require.Equal(t, before.Regions[tc.India].GRPC, h.file(t).Regions[tc.India].GRPC)
	require.Contains(t, h.run(book...), "booked before")

	pids := h.pids()
	require.NoError(t, dev.Stop(syscall.SIGINT, tc.Patience))
	require.NoError(t, dev.Err())
	h.awaitNoProcesses(pids...)
	require.NoFileExists(t, filepath.Join(h.dir, cluster.FileName))

	dev = h.dev("--regions", "1")
	require.Len(t, h.file(t).Regions, 1)
	require.Contains(t, h.run(book...), "booked before")
	pids = h.pids()
	require.NoError(t, dev.Stop(syscall.SIGKILL, tc.Patience))
	h.awaitNoProcesses(pids...)
}

func TestDevSaysWhyANodeCannotStart(t *testing.T) {
	t.Parallel()
	taken := tc.Start(t, tc.Options{Regions: 1})
	_, port, _ := strings.Cut(taken.Regions[tc.India].GRPC, ":")
	h := home{t, t.TempDir(), t.TempDir()}
	require.Contains(t, h.run("dev", "--dir", h.dir, "--base-port", port, "--regions", "1"), "address already in use")
	require.Contains(t, h.run("dev", "--dir", h.dir, "--regions", "4"), "must be from 1 to 3")
}
