package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Uptime reads a counter that nobody can set. Unlike Go's monotonic time it runs on
// while the machine sleeps, which would otherwise look like a step of the database's clock.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &now) // it fails only for an unknown clock
	return time.Duration(now.Nano())
}
