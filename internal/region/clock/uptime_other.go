//go:build !linux

package clock

import "golang.org/x/sys/unix"

const uptimeClock = unix.CLOCK_MONOTONIC
