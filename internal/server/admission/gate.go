// Package admission keeps reads from taking what rides need. Only a few run at
// once, on a part of the database's connections and of the processors, and callers
// take turns.
package admission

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
// connections to rides.
const maxSlots = 4

// Gate admits one node's reads. Its zero value is ready.
type Gate struct {
	once  sync.Once
	lanes [Heavy + 1]lane

	rounds sync.Map // of *rounds, by name
}

func (g *Gate) lane(w Weight) *lane {
	g.once.Do(func() {
		processors := runtime.GOMAXPROCS(0)
		g.lanes[Light].limits = limits{slots: min(processors+1, maxSlots), patience: 3 * time.Second}
		g.lanes[Heavy].limits = limits{slots: min(max(processors/2, 2), maxSlots), patience: time.Second, rest: 2}
	})
	return &g.lanes[w]
}

// Enter waits for a read's turn, or fails with ErrShed. Reads of one flow, such as
// a token, go in order, and flows take turns. Call leave after the read; calling
// it again does nothing.
//
// A read waits before it is shed, because a caller that is refused at once may
// come back at once, while one that waits costs nothing.
func (g *Gate) Enter(ctx context.Context, w Weight, flow string) (leave func(), err error) {
	l := g.lane(w)
	patience := l.patience
	if deadline, ok := ctx.Deadline(); ok { // leave time to read, or to say why not
		patience = min(patience, time.Until(deadline)/2)
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	return l.enter(ctx, flow, timer.C)
}

// Await is Enter for a stream, which is never shed.
func (g *Gate) Await(ctx context.Context, w Weight, flow string) (leave func(), err error) {
	return g.lane(w).enter(ctx, flow, nil)
}
