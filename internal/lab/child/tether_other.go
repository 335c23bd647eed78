//go:build !linux

package child

import (
	"fmt"
	"os/exec"
	"syscall"
)

// startTethered starts cmd beside a shell that stands in for Linux's death
// signal: it learns the child's ID from a pipe that only this process holds,
// and sends deathSignal when the pipe closes.
func startTethered(cmd *exec.Cmd, deathSignal syscall.Signal) (untether func(), err error) {
	watchdog := exec.Command("/bin/sh", "-c", fmt.Sprintf(`read -r pid || exit; read -r _; kill -%d "$pid"`, deathSignal))
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	untether = func() {
		_ = watchdog.Process.Kill()
		_ = watchdog.Wait()
	}
	if err := cmd.Start(); err != nil {
		untether()
		return nil, err
	}
	_, _ = fmt.Fprintln(lifeline, cmd.Process.Pid) // fails only if someone killed the watchdog
	return untether, nil
}
