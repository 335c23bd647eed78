package embedded

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// postgresDirs are searched after PATH and pg_config. scripts/install-servers
// has the same list.
var postgresDirs = []string{
	"/usr/lib/postgresql/*/bin",                      // Debian, Ubuntu
	"/usr/pgsql-*/bin",                               // RHEL, Fedora
	"/opt/homebrew/opt/postgresql*/bin",              // Homebrew on Apple silicon
	"/usr/local/opt/postgresql*/bin",                 // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin", // Homebrew on Linux
	"/usr/local/pgsql/bin",                           // built from source
}

var postgresBanner = regexp.MustCompile(`\(PostgreSQL\) ((\d+)\S*)`)

const anyMajor = ""

// A finder supplies binaries of a major version that the account can run.
type finder func(ctx context.Context, as account, major string) (binaries, error)

// binaries is a directory that holds postgres and initdb.
type binaries struct {
	dir, version, major string
}

func (b binaries) path(program string) string { return filepath.Join(b.dir, program) }

func (b binaries) String() string { return fmt.Sprintf("PostgreSQL %s from %s", b.version, b.dir) }

// findInstalled is the finder that downloads nothing.
func findInstalled(_ context.Context, as account, major string) (binaries, error) {
	var others, broken []error
	for _, dir := range candidateDirs() {
		switch bin, err := probe(as, dir); {
		case err != nil:
			broken = append(broken, err)
		case major != anyMajor && bin.major != major:
			others = append(others, fmt.Errorf("found %v", bin))
		default:
			return bin, nil
		}
	}
	if len(broken) > 0 {
		return binaries{}, errors.Join(broken...)
	}
	missing := fmt.Errorf("%s is %w", strings.TrimSpace("PostgreSQL "+major), ErrNotInstalled)
	return binaries{}, errors.Join(missing, errors.Join(others...))
}

// candidateDirs lists the directories that hold a server, best first.
func candidateDirs() []string {
	var dirs []string
	consider := func(initdb string) { // client tools come without initdb
		if initdb, err := filepath.EvalSymlinks(initdb); err == nil && !slices.Contains(dirs, filepath.Dir(initdb)) {
			dirs = append(dirs, filepath.Dir(initdb))
		}
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		consider(initdb)
	}
	if dir, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		consider(filepath.Join(strings.TrimSpace(string(dir)), "initdb"))
	}
	for _, pattern := range postgresDirs {
		versions, _ := filepath.Glob(filepath.Join(pattern, "initdb"))
		for _, initdb := range slices.Backward(versions) { // newest first
			consider(initdb)
		}
	}
	return dirs
}

// probe learns the version in dir, and with it that the account can run it.
func probe(as account, dir string) (binaries, error) {
	banner, err := as.command(filepath.Join(dir, "postgres"), "--version").Output()
	if err != nil {
		return binaries{}, as.explain(fmt.Errorf("run the server in %s: %w", dir, err))
	}
	match := postgresBanner.FindStringSubmatch(string(banner))
	if match == nil {
		return binaries{}, fmt.Errorf("the server in %s gives its version as %q", dir, banner)
	}
	return binaries{dir: dir, version: match[1], major: match[2]}, nil
}
