package embedded

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/onecab/onecab/internal/lab/child"
)

// A cluster is PostgreSQL's files in one directory, locked for this process.
type cluster struct {
	data, passwordFile, logFile string

	owner  account
	unlock func() error
}

func lockCluster(dir string) (*cluster, error) {
	data, err := filepath.Abs(filepath.Join(dir, "postgres"))
	if err != nil {
		return nil, err
	}
	owner, err := accountFor(data)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(data), 0o711); err != nil {
		return nil, err
	}
	lock := flock.New(data + ".lock")
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, err
	case !locked:
		return nil, fmt.Errorf("%s is in use by another onecab; stop that one or choose another directory", dir)
	}
	return &cluster{data: data, passwordFile: data + ".password", logFile: data + ".log", owner: owner, unlock: lock.Unlock}, nil
}

// prepare finds binaries that suit the data, and creates the data if there is none.
func (c *cluster) prepare(ctx context.Context, find finder) (binaries, error) {
	if _, err := os.Lstat(c.data); errors.Is(err, fs.ErrNotExist) {
		bin, err := find(ctx, c.owner, anyMajor)
		if err != nil {
			return binaries{}, err
		}
		return bin, c.owner.explain(c.create(ctx, bin))
	}
	major, err := os.ReadFile(filepath.Join(c.data, "PG_VERSION"))
	if err != nil {
		return binaries{}, fmt.Errorf("%s is not usable PostgreSQL data: %w", c.data, err)
	}
	bin, err := find(ctx, c.owner, strings.TrimSpace(string(major)))
	if err != nil {
		return binaries{}, fmt.Errorf("the data needs the version that wrote it; install that or choose another directory: %w", err)
	}
	return bin, nil
}

// create runs initdb to one side and renames the result, so that an interrupted
// first start leaves nothing that looks like data. It lets initdb sync: the
// write-ahead log cannot rebuild the catalogues that initdb writes.
func (c *cluster) create(ctx context.Context, bin binaries) error {
	draft := c.data + ".new"
	if err := errors.Join(os.RemoveAll(draft), os.RemoveAll(c.passwordFile)); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(draft, 0o700), os.WriteFile(c.passwordFile, []byte(rand.Text()), 0o600)); err != nil {
		return err
	}

	cmd := c.owner.command(bin.path("initdb"), "--username", superuser, "--auth=scram-sha-256", "--locale=C", "--encoding=UTF8")
	for flag, path := range map[string]string{"--pgdata": draft, "--pwfile": c.passwordFile} {
		file, err := c.owner.adopt(path)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // only read, and needed until initdb ends
		cmd.Args = append(cmd.Args, flag, c.owner.pass(cmd, file))
	}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	initdb, err := child.Start(cmd, syscall.SIGKILL)
	if err != nil {
		return err
	}
	select {
	case <-initdb.Done():
	case <-ctx.Done():
		_ = initdb.Stop(syscall.SIGTERM, stopGrace)
		return context.Cause(ctx)
	}
	if err := initdb.Err(); err != nil {
		return fmt.Errorf("initdb: %w:\n%s", err, bytes.TrimSpace(complaints.Bytes()))
	}

	if err := fsync(c.passwordFile); err != nil {
		return err
	}
	if err := os.Rename(draft, c.data); err != nil {
		return err
	}
	return fsync(filepath.Dir(c.data))
}

func fsync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
