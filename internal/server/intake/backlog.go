package intake

import (
	"io"
	"sync"

	"github.com/onecab/onecab/internal/base/share"
)

// backlogStep is the unit in which a backlog takes room. Its first is free.
const backlogStep = 64 << 10

// backlog is the bytes that a gRPC connection has sent and that have not yet made a
// whole request. gRPC buffers them, and tells of a request only at its last byte.
type backlog struct {
	mu     sync.Mutex
	room   *share.Room // nil unless they are counted
	caller share.Key
	calls  int // whose requests are awaited
	bytes  int
	steps  []func() // each gives its place up
}

// expect notes a new call, and counts the backlog against its caller from now on.
func (b *backlog) expect(room *share.Room, caller share.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room, b.caller = room, caller
	b.calls++
}

// settle notes that a call's request, of some bytes, is awaited no more.
func (b *backlog) settle(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bytes = max(0, b.bytes-bytes)
	if b.calls--; b.calls == 0 {
		b.bytes = 0
	}
	b.shrink(min(len(b.steps), b.bytes/backlogStep))
}

// add counts some bytes. If their room goes to another caller it closes conn,
// which is the only way to free them.
func (b *backlog) add(n int, conn io.Closer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.room == nil {
		return nil
	}
	b.bytes += n
	for len(b.steps) < b.bytes/backlogStep {
		leave, err := b.room.Hold(b.caller, backlogStep, func() { go func() { _ = conn.Close() }() })
		if err != nil {
			return err
		}
		b.steps = append(b.steps, leave)
	}
	return nil
}

func (b *backlog) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.room = nil
	b.shrink(0)
}

func (b *backlog) shrink(steps int) {
	for _, leave := range b.steps[steps:] {
		leave()
	}
	b.steps = b.steps[:steps]
}
