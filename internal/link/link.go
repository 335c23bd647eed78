// Package link cuts the links between regions, for drills. A cut acts on the
// bytes of peer connections as packet loss does: nothing is refused, it only stops
// arriving. The rest of the product finds out as it would in a real partition.
package link

import (
	"context"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/wake"
)

// MaxCut is the longest that a link may be cut at once.
const MaxCut = time.Hour

const pollEvery = 500 * time.Millisecond

// Source reads how much longer each cut link stays cut.
type Source func(context.Context) (map[string]time.Duration, error)

// Cuts is one node's view of its region's cut links.
type Cuts struct {
	source     Source
	refreshing sync.Mutex

	mu      sync.Mutex
	ends    map[string]time.Time
	changed chan struct{} // closed and replaced with ends
}

// New returns cuts that are read from source.
func New(source Source) *Cuts { return &Cuts{source: source, changed: make(chan struct{})} }

// Refresh reads the cuts again.
func (c *Cuts) Refresh(ctx context.Context) error {
	c.refreshing.Lock() // so that an older read never replaces a newer
	defer c.refreshing.Unlock()
	left, err := c.source(ctx)
	if err != nil {
		return err
	}
	ends := map[string]time.Time{}
	for peer, d := range left {
		ends[peer] = time.Now().Add(d)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.ends, c.changed = ends, make(chan struct{})
	return nil
}

// Run keeps the cuts current until ctx ends. They end on time even if it cannot.
func (c *Cuts) Run(ctx context.Context, hub *wake.Hub) {
	changed := hub.Watch(wake.Links)
	defer changed.Close()
	for changed.Wait(ctx, pollEvery) == nil {
		_ = c.Refresh(ctx)
	}
}

// End returns when the cut to a peer ends, and whether there is one.
func (c *Cuts) End(peer string) (time.Time, bool) {
	end, _ := c.state(peer)
	return end, time.Now().Before(end)
}

func (c *Cuts) state(peer string) (end time.Time, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ends[peer], c.changed
}

// await blocks while the link to a peer is cut. It reports false if it gave up.
func (c *Cuts) await(peer string, giveUp <-chan struct{}) bool {
	for {
		end, changed := c.state(peer)
		left := time.Until(end)
		if left <= 0 {
			return true
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-giveUp:
			return false
		}
	}
}
