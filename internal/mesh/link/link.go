// Package link cuts and slows the links between regions, for drills. A cut acts on
// the bytes of peer connections as packet loss does: nothing is refused, it only
// stops arriving. The rest of the product finds out as it would in a real one.
package link

import (
	"context"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/region/storage"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// MaxCut is the longest that a link may be cut at once.
	MaxCut = time.Hour
	// MaxDelay is the most that may be added to a round trip.
	MaxDelay = 5 * time.Second
)

const pollEvery = 500 * time.Millisecond

// Cut is a fault of the link to one peer.
type Cut = storage.LinkCut

// A side is one direction of a link: the connections that the region opens, or those that the
// peer opens. Its value is the fault that drops only that side.
type side onecabv1.LinkFault

const (
	outbound = side(onecabv1.LinkFault_LINK_FAULT_DROP_OUTBOUND)
	inbound  = side(onecabv1.LinkFault_LINK_FAULT_DROP_INBOUND)
)

// Source reads the cuts, by peer.
type Source func(context.Context) (map[string]Cut, error)

// Cuts is one node's view of its region's cut links.
type Cuts struct {
	source     Source
	refreshing sync.Mutex

	mu      sync.Mutex
	cuts    map[string]Cut
	changed chan struct{} // closed and replaced with cuts
}

// New returns cuts that are read from source.
func New(source Source) *Cuts { return &Cuts{source: source, changed: make(chan struct{})} }

// Refresh reads the cuts again.
func (c *Cuts) Refresh(ctx context.Context) error {
	c.refreshing.Lock() // so that an older read never replaces a newer
	defer c.refreshing.Unlock()
	cuts, err := c.source(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.cuts, c.changed = cuts, make(chan struct{})
	return nil
}

// Run keeps the cuts current until ctx ends. A cut ends on time even if refreshing fails.
func (c *Cuts) Run(ctx context.Context, hub *wake.Hub) {
	changed := hub.Watch(wake.Links)
	defer changed.Close()
	for changed.Wait(ctx, pollEvery) == nil {
		_ = c.Refresh(ctx)
	}
}

// To returns the cut to a peer, and whether there is one.
func (c *Cuts) To(peer string) (Cut, bool) {
	if cut, _ := c.state(peer); time.Now().Before(cut.End) {
		return cut, true
	}
	return Cut{}, false
}

func (c *Cuts) state(peer string) (cut Cut, changed <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cuts[peer], c.changed
}

// await blocks while one side of the link to a peer is cut. It reports false if it gave up.
func (c *Cuts) await(peer string, s side, giveUp <-chan struct{}) bool {
	for {
		cut, changed := c.state(peer)
		left := time.Until(cut.End)
		if left <= 0 || cut.Fault != onecabv1.LinkFault_LINK_FAULT_DROP && side(cut.Fault) != s {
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
