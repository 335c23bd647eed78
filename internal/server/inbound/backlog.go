package inbound

import (
	"container/list"
	"io"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/share"
)

// backlogStep is the unit in which a backlog is reserved. Less than one is free.
const backlogStep = 64 << 10

// backlog is a gRPC connection's calls whose requests have not arrived in full, and the
// bytes that it has sent for them. gRPC buffers those without limit, and tells of a
// request only at its last byte.
type backlog struct {
	mu    sync.Mutex
	calls list.List   // of *call, the oldest first
	timer *time.Timer // runs expire; one for all calls is cheaper than one for each

	budget *share.Budget // nil unless the bytes are counted
	caller share.Key
	bytes  int
	steps  []func() // each releases one step
}

// expect adds a new call, and counts the backlog against its caller from now on.
func (b *backlog) expect(c *call, budget *share.Budget) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget, b.caller = budget, c.caller.Token
	c.element = b.calls.PushBack(c)
	if b.timer == nil {
		b.timer = time.AfterFunc(Timeout, b.expire)
	}
}

// arrived removes a call whose request, of some bytes, is whole.
func (b *backlog) arrived(c *call, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.element != nil {
		b.remove(c, bytes)
	}
}

// expire cancels the calls that have waited for Timeout, and sets the timer for the next.
func (b *backlog) expire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.calls.Len() > 0 {
		oldest := b.calls.Front().Value.(*call)
		if left := Timeout - time.Since(oldest.began); left > 0 {
			b.timer.Reset(left)
			return
		}
		if oldest.cancel != nil {
			oldest.cancel()
		}
		b.remove(oldest, MaxRequestBytes)
	}
	b.timer = nil
}

func (b *backlog) remove(c *call, bytes int) {
	b.calls.Remove(c.element)
	c.element = nil
	if b.bytes = max(0, b.bytes-bytes); b.calls.Len() == 0 {
		b.bytes = 0
	}
	b.shrink(min(len(b.steps), b.bytes/backlogStep))
}

// add counts some bytes. If the budget evicts them it closes conn, which is the only
// way to free them.
func (b *backlog) add(n int, conn io.Closer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.budget == nil {
		return nil
	}
	b.bytes += n
	for len(b.steps) < b.bytes/backlogStep {
		release, err := b.budget.Reserve(b.caller, backlogStep, func() { go func() { _ = conn.Close() }() })
		if err != nil {
			return err
		}
		b.steps = append(b.steps, release)
	}
	return nil
}

func (b *backlog) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget = nil
	b.shrink(0)
}

func (b *backlog) shrink(steps int) {
	for _, release := range b.steps[steps:] {
		release()
	}
	b.steps = b.steps[:steps]
}
