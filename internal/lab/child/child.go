// Package child runs processes that do not outlive this one.
package child

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// outputDelay is how long a dead child's descendants may hold its output open.
const outputDelay = 5 * time.Second

// Process is a child that has been started. It is safe for concurrent use.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // written before done is closed
}

// Start runs cmd in a process group of its own, so that Ctrl-C reaches only
// the parent, which can then stop its children in order. If the parent dies
// first, however abruptly, the child receives deathSignal.
//
// The caller must not call cmd.Wait.
func Start(cmd *exec.Cmd, deathSignal syscall.Signal) (*Process, error) {
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid = true
	cmd.WaitDelay = cmp.Or(cmd.WaitDelay, outputDelay)

	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the death signal when the forking thread ends, and Go ends
		// threads that other goroutines leave locked. Keep this one to ourselves.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()

		untether, err := startTethered(cmd, deathSignal)
		started <- err
		if err != nil {
			return
		}
		p.err = cmd.Wait()
		untether()
		close(p.done)
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the ID of the process, which is also that of its group.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed once the process has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err reports how the process ended, as [exec.Cmd.Wait] does. It is nil until
// Done is closed.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Stop sends sig and waits for the process to exit, killing its whole group if
// that takes longer than grace. It returns nil if the process exited with
// status 0 or died of sig, and may be called again.
func (p *Process) Stop(sig syscall.Signal, grace time.Duration) error {
	name := filepath.Base(p.cmd.Path)
	_ = p.cmd.Process.Signal(sig) // it may have exited already
	select {
	case <-p.done:
	case <-time.After(grace):
		_ = syscall.Kill(-p.Pid(), syscall.SIGKILL)
		<-p.done
		return fmt.Errorf("%s did not stop within %v and was killed", name, grace)
	}
	if p.err == nil || diedOf(p.err, sig) {
		return nil
	}
	return fmt.Errorf("%s: %w", name, p.err)
}

func diedOf(err error, sig syscall.Signal) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.Sys().(syscall.WaitStatus).Signal() == sig
}
