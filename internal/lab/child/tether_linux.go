package child

import (
	"os/exec"
	"syscall"
)

// startTethered starts cmd and leaves it to the kernel to send deathSignal.
func startTethered(cmd *exec.Cmd, deathSignal syscall.Signal) (untether func(), err error) {
	cmd.SysProcAttr.Pdeathsig = deathSignal
	return func() {}, cmd.Start()
}
