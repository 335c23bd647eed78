// Package batch gathers concurrent calls into batches. A batch is whatever
// queued while the last one was processed, so a lone call never waits.
package batch

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/onecab/onecab/internal/base/share"
)

var (
	// ErrFull means that the queue was full, or evicted the item in favour of a caller
	// with fewer waiting. The item was not processed.
	ErrFull = errors.New("the queue is full")
	// ErrStopped means that the queue has stopped, and the item was not processed.
	ErrStopped = errors.New("the node is stopping")
)

// worthHalving is the batch size below which a second batch costs more than it gains.
const worthHalving = 16

// Process handles one batch, and puts each item's error in errs.
type Process[T any] func(ctx context.Context, items []T, errs []error)

// Priority orders a queue. Each priority has its own limit, so a flood at one
// does not shut out the others.
type Priority int

// The priorities.
const (
	// Internal is the node's own work. It has no limit here: the loops that make it bound it.
	Internal Priority = iota
	Normal
	// Deferrable items fill what the others leave of a batch, and at least an eighth.
	Deferrable
)

// Limits bound a queue.
type Limits struct {
	Batch              int
	Normal, Deferrable int // how many may wait
}

// Queue feeds batches to one Process, one at a time. Within a priority, callers (see
// share.With) take turns, and each one's items keep their order.
type Queue[T any] struct {
	process Process[T]
	limits  Limits
	arrived chan struct{}

	mu      sync.Mutex
	waiting [Deferrable + 1]*share.FairQueue[job[T]]
	stopped bool
}

type job[T any] struct {
	ctx  context.Context
	item T
	done chan error
}

// New returns a queue. It does nothing until Run.
func New[T any](limits Limits, process Process[T]) *Queue[T] {
	q := &Queue[T]{process: process, limits: limits, arrived: make(chan struct{}, 1)}
	for p, limit := range [...]int{Internal: math.MaxInt, Normal: limits.Normal, Deferrable: limits.Deferrable} {
		q.waiting[p] = share.NewFairQueue(limit, func(j job[T]) { j.done <- ErrFull })
	}
	return q
}

// Do processes an item. If ctx ends first the item may still be in use, and the
// caller must leave it alone.
func (q *Queue[T]) Do(ctx context.Context, p Priority, item T) error {
	j := job[T]{ctx, item, make(chan error, 1)}
	var caller share.Key
	if p != Internal {
		caller = share.Of(ctx)
	}
	q.add(p, caller, j)
	return j.await()
}

// DoAll is Do for several internal items, and returns an error for each.
func (q *Queue[T]) DoAll(ctx context.Context, items []T) []error {
	jobs := make([]job[T], len(items))
	for i, item := range items {
		jobs[i] = job[T]{ctx, item, make(chan error, 1)}
	}
	q.add(Internal, 0, jobs...)
	errs := make([]error, len(items))
	for i, j := range jobs {
		errs[i] = j.await()
	}
	return errs
}

// add queues jobs, or answers them with why it cannot.
func (q *Queue[T]) add(p Priority, caller share.Key, jobs ...job[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	idle := q.waiting[p].Used() == 0
	for _, j := range jobs {
		if q.stopped {
			j.done <- ErrStopped
		} else if q.waiting[p].Add(caller, 1, j) == nil {
			j.done <- ErrFull
		}
	}
	if idle && len(q.arrived) == 0 {
		q.arrived <- struct{}{}
	}
}

func (j job[T]) await() error {
	select {
	case err := <-j.done:
		return err
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
}

// take replaces the last batch with the next, leaving out those whose callers have gone.
func (q *Queue[T]) take(jobs []job[T]) []job[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Callers that are answered together tend to call again together. If all were in one
	// batch, the processor would idle while it commits. So a batch takes half of them,
	// and the other half prepare their calls meanwhile.
	callers := len(jobs)
	for _, waiting := range q.waiting {
		callers += waiting.Used()
	}
	size := min(max((callers+1)/2, worthHalving), q.limits.Batch)
	// Deferrable items get a reserved part, or a flood of normal ones would starve them.
	reserved := min(q.waiting[Deferrable].Used(), size/8)
	jobs = fill(jobs[:0], q.waiting[Internal], size)
	jobs = fill(jobs, q.waiting[Normal], size-reserved)
	return fill(jobs, q.waiting[Deferrable], size)
}

func fill[T any](jobs []job[T], from *share.FairQueue[job[T]], size int) []job[T] {
	for len(jobs) < size {
		j, ok := from.Next()
		if !ok {
			break
		}
		if j.ctx.Err() == nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// Run processes batches until ctx ends. It finishes the batch in hand.
func (q *Queue[T]) Run(ctx context.Context) {
	var (
		jobs       []job[T]
		items      []T
		processing = context.WithoutCancel(ctx)
	)
	for ctx.Err() == nil {
		crowded := len(jobs) > 1
		if jobs = q.take(jobs); len(jobs) == 0 {
			select {
			case <-q.arrived:
			case <-ctx.Done():
			}
			if crowded { // let the last batch's other callers queue too, or the first would get a batch alone
				runtime.Gosched()
			}
			continue
		}
		for _, j := range jobs {
			items = append(items, j.item)
		}
		errs := make([]error, len(jobs))
		q.process(processing, items, errs)
		for i, j := range jobs {
			j.done <- errs[i]
		}
		clear(jobs)
		items = slices.Delete(items, 0, len(items))
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	for _, waiting := range q.waiting {
		for _, j := range fill(nil, waiting, math.MaxInt) {
			j.done <- ErrStopped
		}
	}
}
