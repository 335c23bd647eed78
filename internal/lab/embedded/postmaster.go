package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/onecab/onecab/internal/lab/child"
)

// Either signal ends the server and all its backends, and loses no commit.
const (
	fastShutdown      = syscall.SIGINT  // checkpoints first
	immediateShutdown = syscall.SIGQUIT // leaves the next start to recover
)

// postgresSettings go on the command line, where they beat any packager's defaults.
var postgresSettings = []string{
	"--listen_addresses=" + loopback,
	"--unix_socket_directories=",
	"--fsync=on",
	"--synchronous_commit=on",
	"--shared_buffers=1GB",
	"--max_wal_size=4GB",
	"--max_connections=300",
	"--jit=off",
	// The launcher reads the log, in English.
	"--logging_collector=off",
	"--log_destination=stderr",
	"--lc_messages=C",
}

// serve starts a server on the cluster's data, and returns it with its address.
func (c *cluster) serve(ctx context.Context, bin binaries, log io.Writer, pickPort func() (string, error)) (*child.Process, string, error) {
	data, err := c.claimData(ctx)
	if err != nil {
		return nil, "", err
	}
	defer data.Close() //nolint:errcheck // only read

	server, addr, err := launcher{
		command: func(port string) *exec.Cmd {
			cmd := c.owner.command(bin.path("postgres"), postgresSettings...)
			cmd.Args = append(cmd.Args, "-p", port, "-D", c.owner.pass(cmd, data))
			return cmd
		},
		pickPort:    pickPort,
		readyText:   "database system is ready to accept", // "connections", or a standby's "read-only connections"
		deathSignal: immediateShutdown,
		log:         log,
	}.launch(ctx)
	return server, addr, c.owner.explain(err)
}

// claimData opens and locks the data directory. The server and its backends
// inherit the lock, so one that is already held proves that a server of ours
// has outlived its parent, which a process ID alone could not. That server is
// stopped first.
func (c *cluster) claimData(ctx context.Context) (*os.File, error) {
	data, err := os.Open(c.data)
	if err != nil {
		return nil, err
	}
	tryLock := func() error { return syscall.Flock(int(data.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }
	if err = tryLock(); errors.Is(err, syscall.EWOULDBLOCK) {
		c.stopLeftover()
	}
	ctx, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	for errors.Is(err, syscall.EWOULDBLOCK) {
		select {
		case <-ctx.Done():
			err = fmt.Errorf("wait for an earlier server to stop: %w", context.Cause(ctx))
		case <-time.After(10 * time.Millisecond):
			err = tryLock()
		}
	}
	if err != nil {
		return nil, errors.Join(err, data.Close())
	}
	return data, nil
}

// stopLeftover ignores failures, which mean that the server is already ending.
func (c *cluster) stopLeftover() {
	text, _ := os.ReadFile(filepath.Join(c.data, "postmaster.pid"))
	var pid int
	if _, err := fmt.Sscan(string(text), &pid); err == nil && pid > 1 {
		_ = syscall.Kill(pid, immediateShutdown)
	}
}
