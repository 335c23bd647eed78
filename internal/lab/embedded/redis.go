package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/onecab/onecab/internal/lab/child"
)

// Redis is a running server that keeps nothing on disk and evicts nothing.
type Redis struct {
	// URL is the server's address, with its password.
	URL string
	// Description says which server was chosen, for people to read.
	Description string

	stop  func() error
	crash func(context.Context, time.Duration) error
}

// redisDirs are searched after PATH. scripts/install-servers has the same list.
var redisDirs = []string{"/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"}

// redisBanner matches "Redis server v=7.0.15" and early Valkey's "Server v=7.2.5".
var redisBanner = regexp.MustCompile(`^(Redis)?.*v=(\S+)`)

// The random dbfilename keeps the server from loading a stray dump.rdb.
const redisConfig = `
bind %s
port %s
requirepass %s
dbfilename %s
save ""
appendonly no
maxmemory-policy noeviction
`

// StartRedis starts an installed Redis or Valkey, or else miniredis within this
// process. ctx bounds the start only.
func StartRedis(ctx context.Context) (*Redis, error) {
	r, err := StartInstalledRedis(ctx)
	if errors.Is(err, ErrNotInstalled) {
		return startMiniredis()
	}
	return r, err
}

// StartInstalledRedis is [StartRedis] with [ErrNotInstalled] for a fallback.
func StartInstalledRedis(ctx context.Context) (*Redis, error) {
	path, description, err := findRedis()
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	s := &server{launch: func(ctx context.Context, pickPort func() (string, error)) (*child.Process, string, error) {
		l := redisLauncher(path, password)
		l.pickPort = pickPort
		return l.launch(ctx)
	}}
	if err := s.start(ctx); err != nil {
		return nil, fmt.Errorf("start Redis: %w", err)
	}
	return &Redis{
		URL:         redisURL(s.addr, password),
		Description: description,
		stop:        func() error { return s.stop(syscall.SIGTERM) },
		crash:       func(ctx context.Context, downFor time.Duration) error { return s.crash(ctx, syscall.SIGKILL, downFor) },
	}, nil
}

// Stop ends the server and waits for it. It may be called again.
func (r *Redis) Stop() error { return r.stop() }

// Crash ends the server, and starts an empty one on the same address after a
// while. If ctx ends first, the server stays down.
func (r *Redis) Crash(ctx context.Context, downFor time.Duration) error { return r.crash(ctx, downFor) }

func findRedis() (path, description string, err error) {
	for _, dir := range append([]string{""}, redisDirs...) {
		for _, name := range []string{"redis-server", "valkey-server"} {
			cmd := exec.Command(filepath.Join(dir, name), "--version")
			banner, _ := cmd.Output() // one that is absent or broken prints no banner
			if match := redisBanner.FindStringSubmatch(string(banner)); match != nil {
				product := cmp.Or(match[1], "Valkey")
				return cmd.Path, fmt.Sprintf("%s %s from %s", product, match[2], cmd.Path), nil
			}
		}
	}
	return "", "", fmt.Errorf("redis-server and valkey-server are %w", ErrNotInstalled)
}

func redisLauncher(path, password string) launcher {
	return launcher{
		command: func(port string) *exec.Cmd {
			// Any user can read a command line, so the password goes by standard input.
			cmd := exec.Command(path, "-")
			cmd.Stdin = strings.NewReader(fmt.Sprintf(redisConfig, loopback, port, password, rand.Text()))
			cmd.Env = append(cmd.Environ(), "LC_ALL=C")
			return cmd
		},
		pickPort:    freePort,
		readyText:   "Ready to accept connections",
		deathSignal: syscall.SIGKILL,
		log:         io.Discard,
	}
}

func redisURL(addr, password string) string {
	return fmt.Sprintf("redis://:%s@%s", password, addr)
}
