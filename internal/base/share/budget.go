package share

import (
	"context"
	"sync"

	"github.com/onecab/onecab/internal/wire/apierror"
)

// Budget bounds the memory that calls hold while they run.
type Budget struct {
	full     error
	minBytes int

	mu    sync.Mutex
	queue *FairQueue[func()]
}

// NewBudget returns a budget of some bytes, for at most maxCount reservations. Its
// refusal says that the node has too many of what.
func NewBudget(bytes, maxCount int, what string) *Budget {
	minBytes := max(1, bytes/maxCount)
	return &Budget{
		full:     apierror.New(apierror.Overloaded, "this node has too many "+what),
		minBytes: minBytes,
		queue:    NewFairQueue(min(bytes, minBytes*maxCount), func(evict func()) { evict() }),
	}
}

// Reserve holds some bytes for a caller until release is called, or fails with
// OVERLOADED. If the bytes must go to another caller it calls evict, which must not
// block or use the budget.
func (b *Budget) Reserve(k Key, bytes int, evict func()) (release func(), err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entry := b.queue.Add(k, max(bytes, b.minBytes), evict)
	if entry == nil {
		return nil, b.full
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.queue.Remove(entry)
	}, nil
}

// Acquire is Reserve for ctx's caller. The context that it returns ends on eviction,
// with OVERLOADED as its cause.
func (b *Budget) Acquire(ctx context.Context, bytes int) (_ context.Context, release func(), _ error) {
	held, cancel := context.WithCancelCause(ctx)
	free, err := b.Reserve(Of(ctx), bytes, func() { cancel(b.full) })
	if err != nil {
		cancel(nil)
		return ctx, nil, err
	}
	return held, func() {
		free()
		cancel(nil)
	}, nil
}

// Evicted reports whether a context from Acquire has lost its bytes to another caller.
func Evicted(ctx context.Context) bool {
	return apierror.ReasonOf(context.Cause(ctx)) == apierror.Overloaded
}
