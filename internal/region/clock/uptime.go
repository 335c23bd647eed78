package clock

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// anchor pairs Go's time with the uptime.
type anchor struct {
	at     time.Time
	uptime time.Duration
}

var lastAnchor atomic.Pointer[anchor]

// Uptime reads a counter that nobody can set. Unlike Go's monotonic time it runs on
// while the machine sleeps, which would otherwise look like a step of the database's clock.
func Uptime() time.Duration {
	now := time.Now()
	// The system call would take 4% of a busy node's time. It is needed only after a sleep, which
	// shows as the wall clock having moved further than the monotonic one.
	if m := lastAnchor.Load(); m != nil {
		if passed := now.Sub(m.at); (now.Round(0).Sub(m.at) - passed).Abs() < time.Millisecond {
			return m.uptime + passed
		}
	}
	var uptime unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &uptime) // it fails only for an unknown clock
	m := &anchor{time.Now(), time.Duration(uptime.Nano())}
	lastAnchor.Store(m)
	return m.uptime
}
