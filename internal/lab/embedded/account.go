package embedded

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// An account is the user that PostgreSQL runs as, since it refuses to run as
// root. The zero value is the current user.
type account struct {
	credential *syscall.Credential
}

// accountFor chooses the current user, unless that is root: then the owner of
// any existing data, else postgres, else nobody.
func accountFor(data string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	var stat syscall.Stat_t
	if syscall.Stat(data, &stat) == nil && stat.Uid != 0 {
		return account{&syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		if u, err := user.Lookup(name); err == nil {
			uid, uidErr := strconv.ParseInt(u.Uid, 10, 64) // signed: nobody is -2 on macOS
			gid, gidErr := strconv.ParseInt(u.Gid, 10, 64)
			return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
		}
	}
	return account{}, errors.New("it cannot run as root, and there is no user postgres or nobody; add one, or run as an ordinary user")
}

// command prepares a program to run as the account.
func (a account) command(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = "/" // the account may be barred from our working directory
	cmd.Env = append(cmd.Environ(), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}

// adopt makes the account the owner of a file or directory, and opens it.
func (a account) adopt(path string) (*os.File, error) {
	if a.credential != nil {
		if err := os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid)); err != nil {
			return nil, err
		}
	}
	return os.Open(path)
}

// pass lets cmd inherit an open file or directory, and returns the path by
// which cmd can reach it.
//
// The ordinary path may lead through directories that are closed to the
// account, such as /root. Linux's /proc/self/fd leads straight to the file, so
// the server needs no capability and no permission has to be loosened.
func (a account) pass(cmd *exec.Cmd, file *os.File) string {
	cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	if a.credential == nil || runtime.GOOS != "linux" {
		return file.Name()
	}
	return fmt.Sprintf("/proc/self/fd/%d", syscall.Stderr+len(cmd.ExtraFiles))
}

// explain adds advice to an error that changing user may have caused.
func (a account) explain(err error) error {
	if err == nil || a.credential == nil {
		return err
	}
	refused := errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EINVAL) // EINVAL: an unmapped user ID
	if !refused && !strings.Contains(err.Error(), "Permission denied") && !strings.Contains(err.Error(), "/proc/self") {
		return err
	}
	return fmt.Errorf("%w\nPostgreSQL refuses root, and running it as user %d failed: run as an ordinary user, "+
		"or let root change user and let that user reach the binaries and the directory", err, a.credential.Uid)
}
