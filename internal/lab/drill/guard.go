package drill

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/onecab/onecab/internal/config/cluster"
)

// startGuard starts a process that cleans up if this one is killed. The scope holds tokens, so
// it is sent through a pipe. That pipe closes when this process dies, which wakes the guard.
func (s scope) startGuard(args []string) (dismiss func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	guard := exec.Command(self, args...)
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of what kills our group
	pipe, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, err
	}
	dismiss = func() { _, _ = guard.Process.Kill(), guard.Wait() }
	if err := json.NewEncoder(pipe).Encode(s); err != nil {
		dismiss()
		return nil, err
	}
	return dismiss, nil
}

// Guard reads what a drill is about to touch, and waits for its input to end, which
// means that the drill was killed. It then puts everything back.
func Guard(ctx context.Context, in io.Reader) error {
	orders, err := io.ReadAll(in)
	var s scope
	if err := errors.Join(err, json.Unmarshal(orders, &s)); err != nil {
		return err
	}
	if s.cluster, err = cluster.New(s.File); err != nil {
		return err
	}
	defer s.cluster.Close()
	err = errors.Join(s.restoreLinks(ctx), s.returnCity(ctx), retry(ctx, func(ctx context.Context) error {
		_, unsettled, unread := s.sweep(ctx)
		return errors.Join(unread, unsettled)
	}))
	_, closing := s.closeConflicts(ctx)
	return errors.Join(err, closing)
}
