// Package embedded runs private PostgreSQL and Redis servers that need no
// set-up. They listen on loopback only, behind random passwords, and do not
// outlive the process that started them.
package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/onecab/onecab/internal/lab/child"
)

// ErrNotInstalled means that no suitable server was found on this machine.
var ErrNotInstalled = errors.New("not installed")

const (
	loopback     = "127.0.0.1"
	portAttempts = 5
	stopGrace    = time.Minute // a last checkpoint can have a gigabyte to write
)

var portTaken = regexp.MustCompile(`Address (already )?in use`)

// A launcher starts a server on a loopback port. It takes readiness from the
// server's own output, because whatever answers on the port may be a stranger
// that won the race for it.
type launcher struct {
	command     func(port string) *exec.Cmd
	pickPort    func() (string, error)
	readyText   string
	deathSignal syscall.Signal
	log         io.Writer
}

// launch returns the ready server and its address.
func (l launcher) launch(ctx context.Context) (*child.Process, string, error) {
	for attempt := 1; ; attempt++ {
		port, err := l.pickPort()
		if err != nil {
			return nil, "", err
		}
		output := &startupOutput{readyText: []byte(l.readyText), ready: make(chan struct{}), log: l.log}
		cmd := l.command(port)
		cmd.Stdout, cmd.Stderr = output, output
		server, err := child.Start(cmd, l.deathSignal)
		if err != nil {
			return nil, "", err
		}
		select {
		case <-output.ready:
			return server, net.JoinHostPort(loopback, port), nil
		case <-ctx.Done():
			_ = server.Stop(l.deathSignal, stopGrace)
			return nil, "", context.Cause(ctx)
		case <-server.Done():
			if attempt == portAttempts || !portTaken.Match(output.text) {
				return nil, "", fmt.Errorf("%s ended with %v:\n%s", cmd.Path, cmd.ProcessState, bytes.TrimSpace(output.text))
			}
		}
	}
}

// freePort returns a loopback port that was free a moment ago.
func freePort() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// startupOutput logs a server's output, and keeps it until readyText appears.
type startupOutput struct {
	readyText []byte // nil once seen
	ready     chan struct{}
	text      []byte
	log       io.Writer
}

func (o *startupOutput) Write(p []byte) (int, error) {
	_, _ = o.log.Write(p) // a full disk must not cut the server's pipe
	if o.readyText != nil {
		o.text = append(o.text, p...)
		if bytes.Contains(o.text, o.readyText) {
			o.readyText = nil
			close(o.ready)
		}
	}
	return len(p), nil
}
