// Package readlimit keeps lists and other large reads from starving bookings of
// database connections and processor time. Only a few run at once, and callers take
// turns.
package readlimit

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

// ErrShed means that a read was refused, as its turn did not come in time.
var ErrShed = errors.New("the node has more reads waiting than it can take")

// Weight says how much a read costs. Each weight has slots of its own, so a light
// read never waits for a heavy one.
type Weight int

// The weights.
const (
	Light Weight = iota
	Heavy
)

// maxSlots is for each weight. Both together leave a third of the store's twelve
// connections to bookings.
const maxSlots = 4

// Limiter limits one node's reads. Its zero value is ready.
type Limiter struct {
	once  sync.Once
	lanes [Heavy + 1]lane
}

func (lim *Limiter) lane(w Weight) *lane {
	lim.once.Do(func() {
		processors := runtime.GOMAXPROCS(0)
		lim.lanes[Light].limits = limits{slots: min(processors+1, maxSlots), maxWait: 3 * time.Second}
		lim.lanes[Heavy].limits = limits{slots: min(max(processors/2, 2), maxSlots), maxWait: time.Second, cooldown: 2}
	})
	return &lim.lanes[w]
}

// Acquire waits for a read's turn, or fails with ErrShed. A flow is the reads of
// one caller: they go in order, and flows take turns. Call release after the
// read; calling it again does nothing.
//
// A read waits before it is shed, because a caller that is refused at once may
// come back at once, while one that waits costs nothing.
func (lim *Limiter) Acquire(ctx context.Context, w Weight, flow string) (release func(), err error) {
	l := lim.lane(w)
	maxWait := l.maxWait
	if deadline, ok := ctx.Deadline(); ok { // leave time to read, or to say why not
		maxWait = min(maxWait, time.Until(deadline)/2)
	}
	timer := time.NewTimer(maxWait)
	defer timer.Stop()
	return l.acquire(ctx, flow, timer.C)
}

// AcquireForStream is Acquire with no limit on the wait.
func (lim *Limiter) AcquireForStream(ctx context.Context, w Weight, flow string) (release func(), err error) {
	return lim.lane(w).acquire(ctx, flow, nil)
}
