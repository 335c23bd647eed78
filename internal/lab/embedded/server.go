package embedded

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/child"
)

// A server is a process that can be crashed, and comes back on the same port.
type server struct {
	addr   string
	launch func(ctx context.Context, pickPort func() (string, error)) (*child.Process, string, error)

	mu      sync.Mutex
	process *child.Process
	crashed bool
}

func (s *server) start(ctx context.Context) (err error) {
	s.process, s.addr, err = s.launch(ctx, freePort)
	return err
}

func (s *server) crash(ctx context.Context, sig syscall.Signal, downFor time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.process.Stop(sig, stopGrace); err != nil {
		return err
	}
	s.crashed = true
	if err := wake.Sleep(ctx, downFor); err != nil {
		return err
	}
	process, _, err := s.launch(ctx, func() (string, error) {
		_, port, err := net.SplitHostPort(s.addr)
		return port, err
	})
	if err == nil {
		s.process, s.crashed = process, false
	}
	return err
}

func (s *server) stop(sig syscall.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.crashed {
		return nil
	}
	return s.process.Stop(sig, stopGrace)
}
