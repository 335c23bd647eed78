package child_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/lab/child"
)

const patience = 20 * time.Second

// TestMain doubles as a parent for a test to kill.
func TestMain(m *testing.M) {
	if os.Getenv("ONECAB_TEST_PARENT") == "" {
		os.Exit(m.Run())
	}
	cmd := exec.Command("sleep", "60")
	cmd.Stdout = os.Stdout
	p, err := child.Start(cmd, syscall.SIGTERM)
	if err != nil {
		panic(err)
	}
	_, _ = os.Stdout.WriteString("started\n")
	<-p.Done()
}

// start runs cmd until it has printed a line. The rest of its output ends once
// every process that shares it is gone.
func start(t *testing.T, cmd *exec.Cmd) (*child.Process, io.Reader) {
	t.Helper()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	require.NoError(t, r.SetReadDeadline(time.Now().Add(patience)))
	cmd.Stdout = w
	p, err := child.Start(cmd, syscall.SIGKILL)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	output := bufio.NewReader(r)
	_, err = output.ReadString('\n')
	require.NoError(t, err)
	return p, output
}

func shell(script string) *exec.Cmd { return exec.Command("sh", "-c", script) }

func TestStopEndsAChildInItsOwnGroup(t *testing.T) {
	p, _ := start(t, shell("echo; exec sleep 60"))
	group, err := syscall.Getpgid(p.Pid())
	require.NoError(t, err)
	assert.Equal(t, p.Pid(), group)
	assert.NoError(t, p.Err())

	assert.NoError(t, p.Stop(syscall.SIGTERM, patience))
	assert.NoError(t, p.Stop(syscall.SIGTERM, patience))
	assert.ErrorContains(t, p.Err(), "terminated")
}

func TestStopKillsAStubbornGroup(t *testing.T) {
	p, output := start(t, shell("trap '' TERM; sleep 60 & echo; wait"))
	assert.ErrorContains(t, p.Stop(syscall.SIGTERM, 10*time.Millisecond), "was killed")
	_, err := io.ReadAll(output)
	assert.NoError(t, err, "the grandchild lives on")
}

func TestFailuresAreReported(t *testing.T) {
	_, err := child.Start(exec.Command("/no/such/program"), syscall.SIGKILL)
	assert.ErrorIs(t, err, os.ErrNotExist)

	p, _ := start(t, shell("echo; exit 3"))
	<-p.Done()
	assert.EqualError(t, p.Err(), "exit status 3")
	assert.EqualError(t, p.Stop(syscall.SIGTERM, patience), "sh: exit status 3")
}

func TestChildDiesWithItsParent(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(cmd.Environ(), "ONECAB_TEST_PARENT=1")
	parent, output := start(t, cmd)
	require.NoError(t, parent.Stop(syscall.SIGKILL, patience))
	_, err := io.ReadAll(output)
	assert.NoError(t, err, "the child lives on")
}

func TestChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	// Several, because Go parks the main thread rather than end it.
	children := make([]*child.Process, 5)
	for i := range children {
		started := make(chan error)
		go func() {
			runtime.LockOSThread() // never unlocked, so the thread ends here
			var err error
			children[i], err = child.Start(exec.Command("sleep", "60"), syscall.SIGKILL)
			started <- err
		}()
		require.NoError(t, <-started)
	}
	for _, p := range children {
		assert.NoError(t, p.Stop(syscall.SIGTERM, patience))
	}
}
