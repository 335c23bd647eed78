package storage

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/ledger"
)

// PollEvery is how often a reader looks again in case a wake-up was lost.
const PollEvery = 500 * time.Millisecond

// TenureCache holds a node's copy of the stored tenures, for a Ledger to embed.
type TenureCache struct {
	hub  *wake.Hub
	read func(context.Context) (ledger.State, error)

	tenures atomic.Pointer[ledger.Tenures]
	begun   atomic.Int64 // counts the reads
	mu      sync.Mutex
	latest  int64 // the read that tenures came from
}

// NewTenureCache returns a cache that is empty until it is refreshed.
func NewTenureCache(hub *wake.Hub, read func(context.Context) (ledger.State, error)) *TenureCache {
	c := &TenureCache{hub: hub, read: read}
	c.tenures.Store(&ledger.Tenures{})
	return c
}

// Tenures implements Ledger.
func (c *TenureCache) Tenures() ledger.Tenures { return *c.tenures.Load() }

// RefreshTenures implements Ledger.
func (c *TenureCache) RefreshTenures(ctx context.Context) error {
	ctx, cancel := c.hub.Scheduler().WithTimeout(ctx, 5*time.Second)
	defer cancel()
	this := c.begun.Add(1)
	state, err := c.read(ctx)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if this > c.latest { // an older read never replaces a newer
		if c.latest = this; !maps.Equal(*c.tenures.Swap(&state.Tenures), state.Tenures) {
			c.hub.NotifyHere(wake.Routes)
		}
	}
	return nil
}

// KeepFresh picks up what other nodes store, until ctx ends.
func (c *TenureCache) KeepFresh(ctx context.Context) {
	changed := c.hub.Watch(wake.Tenures)
	defer changed.Close()
	for changed.Wait(ctx, PollEvery) == nil {
		_ = c.RefreshTenures(ctx) // the old ones serve meanwhile: the fence does not depend on them
	}
}
