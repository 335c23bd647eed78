// Package batch gathers concurrent calls into batches. A batch is whatever
// queued while the last one was processed, so a lone call never waits.
package batch

import (
	"context"
	"errors"
)

var (
	// ErrFull means that the queue had no room, and the item was not taken.
	ErrFull = errors.New("the queue is full")
	// ErrStopped means that the queue has stopped, and the item was not processed.
	ErrStopped = errors.New("the node is stopping")
)

// Process handles one batch, and puts each item's error in errs.
type Process[T any] func(ctx context.Context, items []T, errs []error)

// Queue feeds batches to one Process, one at a time and in order.
type Queue[T any] struct {
	process  Process[T]
	maxBatch int
	waiting  chan job[T]
	stopped  chan struct{}
}

type job[T any] struct {
	ctx  context.Context
	item T
	done chan error
}

// New returns a queue that holds up to maxWaiting items. It does nothing until Run.
func New[T any](maxBatch, maxWaiting int, process Process[T]) *Queue[T] {
	return &Queue[T]{process, maxBatch, make(chan job[T], maxWaiting), make(chan struct{})}
}

// Try processes an item, unless the queue is full. If ctx ends first the item
// may still be in use, and the caller must leave it alone.
func (q *Queue[T]) Try(ctx context.Context, item T) error {
	j := job[T]{ctx, item, make(chan error, 1)}
	select {
	case q.waiting <- j:
		return q.await(j)
	default:
		return ErrFull
	}
}

// Do is like Try for several items, but waits for room. It returns an error for each.
func (q *Queue[T]) Do(ctx context.Context, items ...T) []error {
	jobs := make([]job[T], len(items))
	for i, item := range items {
		jobs[i] = job[T]{ctx, item, make(chan error, 1)}
		select {
		case q.waiting <- jobs[i]:
		case <-ctx.Done():
		case <-q.stopped:
		}
	}
	errs := make([]error, len(items))
	for i, j := range jobs {
		errs[i] = q.await(j)
	}
	return errs
}

func (q *Queue[T]) await(j job[T]) error {
	select {
	case err := <-j.done:
		return err
	case <-j.ctx.Done():
		return j.ctx.Err()
	case <-q.stopped:
		if len(j.done) > 0 {
			return <-j.done
		}
		return ErrStopped
	}
}

// Run processes batches until ctx ends. It finishes the batch in hand.
func (q *Queue[T]) Run(ctx context.Context) {
	defer close(q.stopped)
	var (
		jobs  []job[T]
		items []T
	)
	take := func(j job[T]) {
		if j.ctx.Err() == nil { // else its caller has gone
			jobs, items = append(jobs, j), append(items, j.item)
		}
	}
	for ctx.Err() == nil {
		select {
		case j := <-q.waiting:
			take(j)
		case <-ctx.Done():
		}
		for len(q.waiting) > 0 && len(jobs) < q.maxBatch {
			take(<-q.waiting)
		}
		if len(jobs) == 0 {
			continue
		}
		errs := make([]error, len(jobs))
		q.process(context.WithoutCancel(ctx), items, errs)
		for i, j := range jobs {
			j.done <- errs[i]
		}
		clear(jobs)
		clear(items)
		jobs, items = jobs[:0], items[:0]
	}
}

// Whole adapts a function whose batch succeeds or fails as one.
func Whole[T any](process func(context.Context, []T) error) Process[T] {
	return func(ctx context.Context, items []T, errs []error) {
		if err := process(ctx, items); err != nil {
			for i := range errs {
				errs[i] = err
			}
		}
	}
}
