package devcluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/child"
	"github.com/onecab/onecab/internal/lab/embedded"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	stopGrace    = 8 * time.Second
	restartPause = 200 * time.Millisecond
	// crashPause keeps a node that cannot start from filling its log.
	crashPause = 2 * time.Second
)

// settingsFromEnvironment are the settings that a dev node takes from the environment. The others
// could point it at somebody's real database, or off loopback.
var settingsFromEnvironment = []string{"ONECAB_LIMITS_", "ONECAB_DISPATCH_", "ONECAB_PAYMENTS_HOLD_MARGIN_PERCENT=", "ONECAB_PAYMENTS_CALLS_PER_SECOND=",
	"ONECAB_LOG_RETENTION="}

// supervised is one region's node.
type supervised struct {
	*Cluster
	region, settings string
	database         database
	redis            *embedded.Redis
	kill             chan time.Duration // how long the node is to stay down
}

// run keeps the node running until ctx ends. It reports each death to died.
func (n *supervised) run(ctx context.Context, died func(error)) {
	for {
		wasReady, err := n.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		died(fmt.Errorf("%s stopped: %w: %s", n.region, err, n.lastLogLine()))
		pause := crashPause
		if wasReady {
			pause = restartPause
			n.sayf("%s stopped (%v); starting it again", n.region, err)
		}
		if wake.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (n *supervised) runOnce(ctx context.Context) (wasReady bool, err error) {
	self, err := os.Executable()
	if err != nil {
		return false, err
	}
	log, err := os.OpenFile(n.Dir.Path(n.region+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return false, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(self, "serve", "--config", n.settings)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ONECAB_") && !slices.ContainsFunc(settingsFromEnvironment, func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	process, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		return false, err
	}
	n.mu.Lock()
	if !n.published {
		n.pids[n.region] = process.Pid()
	}
	n.mu.Unlock()

	alive, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-process.Done()
		cancel()
	}()
	if wasReady = n.AwaitLinks(alive, n.region, func(*onecabv1.Link) bool { return true }) == nil; wasReady {
		n.mu.Lock()
		n.pids[n.region] = process.Pid()
		if err := n.publish(); err != nil {
			n.sayf("could not update the cluster file: %v", err)
		}
		n.mu.Unlock()
	}
	select {
	case <-alive.Done():
	case downFor := <-n.kill:
		_ = process.Stop(syscall.SIGKILL, stopGrace)
		_ = wake.Sleep(ctx, downFor)
	}
	_ = process.Stop(syscall.SIGTERM, stopGrace) // Err says how it ended
	return wasReady, cmp.Or(process.Err(), errors.New("exit status 0"))
}

// lastLogLine returns the last line of the node's log.
func (n *supervised) lastLogLine() []byte {
	log, _ := os.ReadFile(n.Dir.Path(n.region + ".log"))
	log = bytes.TrimSpace(log)
	return log[bytes.LastIndexByte(log, '\n')+1:]
}
