//go:build netns && linux

package netns_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// namespace is a network namespace. The test changes nothing outside its own.
type namespace string

func run(t *testing.T, command ...string) {
	t.Helper()
	out, err := exec.Command(command[0], command[1:]...).CombinedOutput()
	require.NoError(t, err, "%v: %s\nThis test needs root, and the tools of scripts/install-netns-tools.", command, out)
}

func newNamespace(t *testing.T, name string) namespace {
	ns := namespace(fmt.Sprintf("onecab-%d-%s", os.Getpid(), name))
	run(t, "ip", "netns", "add", string(ns))
	t.Cleanup(func() { run(t, "ip", "netns", "delete", string(ns)) })
	ns.run(t, "ip link set lo up")
	return ns
}

func (ns namespace) run(t *testing.T, format string, args ...any) {
	t.Helper()
	run(t, append([]string{"ip", "netns", "exec", string(ns)}, strings.Fields(fmt.Sprintf(format, args...))...)...)
}

// within calls open inside a namespace, where the sockets that it makes then stay.
func within[T any](ns namespace, open func() (T, error)) (opened T, err error) {
	var wg sync.WaitGroup
	wg.Go(func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		var handle *os.File
		if handle, err = os.Open("/run/netns/" + string(ns)); err != nil {
			return
		}
		if err = errors.Join(unix.Setns(int(handle.Fd()), unix.CLONE_NEWNET), handle.Close()); err == nil {
			opened, err = open()
		}
	})
	wg.Wait()
	return opened, err
}

func (ns namespace) dial(ctx context.Context, address string) (net.Conn, error) {
	return within(ns, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) })
}

// bringIn makes a server on the test's loopback answer at the same address inside.
func (ns namespace) bringIn(t *testing.T, address string) {
	l, err := within(ns, func() (net.Listener, error) { return net.Listen("tcp", address) })
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for inside, err := l.Accept(); err == nil; inside, err = l.Accept() {
			if outside, err := net.Dial("tcp", address); err != nil {
				_ = inside.Close()
			} else {
				go pipe(inside, outside)
				go pipe(outside, inside)
			}
		}
	}()
}

// router joins hosts, and can lose their packets on the way: neither end is told.
type router struct {
	namespace
	t     *testing.T
	hosts int
}

func newRouter(t *testing.T) *router {
	r := &router{namespace: newNamespace(t, "router"), t: t}
	_, err := within(r.namespace, func() (any, error) { return nil, os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0) })
	require.NoError(t, err)
	r.run(t, "nft add table ip wan ; add chain ip wan loss { type filter hook forward priority 0 ; }")
	return r
}

// addHost returns a namespace on a subnet of its own, and its address there.
func (r *router) addHost(name string) (host namespace, ip string) {
	r.hosts++
	host, subnet := newNamespace(r.t, name), fmt.Sprintf("10.77.%d", r.hosts)
	r.run(r.t, "ip link add port%d up type veth peer name wan netns %s", r.hosts, host)
	r.run(r.t, "ip address add %s.1/24 dev port%d", subnet, r.hosts)
	host.run(r.t, "ip address add %s.2/24 dev wan", subnet)
	host.run(r.t, "ip link set wan up")
	host.run(r.t, "ip route add default via %s.1", subnet)
	return host, subnet + ".2"
}

func (r *router) dropAllOf(ip string) {
	r.run(r.t, "nft add rule ip wan loss ip saddr %[1]s drop ; add rule ip wan loss ip daddr %[1]s drop", ip)
}

func (r *router) dropNothing() { r.run(r.t, "nft flush chain ip wan loss") }
