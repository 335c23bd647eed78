// Package batch gathers concurrent calls into batches. A batch is whatever
// queued while the last one was processed, so a lone call never waits.
package batch

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
)

var (
	// ErrFull means that the queue had no room, and the item was not taken.
	ErrFull = errors.New("the queue is full")
	// ErrStopped means that the queue has stopped, and the item was not processed.
	ErrStopped = errors.New("the node is stopping")
)

// worthHalving is the batch size below which a second batch costs more than it gains.
const worthHalving = 16

// Process handles one batch, and puts each item's error in errs.
type Process[T any] func(ctx context.Context, items []T, errs []error)

// Priority orders a queue. Each priority has its own room, so a flood of one
// shuts out no other.
type Priority int

// The priorities.
const (
	// Internal is the node's own work. It is never refused: its makers bound it.
	Internal Priority = iota
	Normal
	// Deferrable items fill what the others leave of a batch.
	Deferrable
)

// Limits bound a queue.
type Limits struct {
	Batch              int
	Normal, Deferrable int // how many may wait
}

// Queue feeds batches to one Process, one at a time. Items of one priority keep
// their order.
type Queue[T any] struct {
	process Process[T]
	limits  Limits
	arrived chan struct{}

	mu      sync.Mutex
	waiting [Deferrable + 1][]job[T]
	stopped bool
}

type job[T any] struct {
	ctx  context.Context
	item T
	done chan error
}

// New returns a queue. It does nothing until Run.
func New[T any](limits Limits, process Process[T]) *Queue[T] {
	return &Queue[T]{process: process, limits: limits, arrived: make(chan struct{}, 1)}
}

// Do processes an item. If ctx ends first the item may still be in use, and the
// caller must leave it alone.
func (q *Queue[T]) Do(ctx context.Context, p Priority, item T) error {
	j := job[T]{ctx, item, make(chan error, 1)}
	q.add(p, j)
	return j.await()
}

// DoAll is Do for several internal items, and returns an error for each.
func (q *Queue[T]) DoAll(ctx context.Context, items []T) []error {
	jobs := make([]job[T], len(items))
	for i, item := range items {
		jobs[i] = job[T]{ctx, item, make(chan error, 1)}
	}
	q.add(Internal, jobs...)
	errs := make([]error, len(items))
	for i, j := range jobs {
		errs[i] = j.await()
	}
	return errs
}

// add queues jobs, or answers them with why it cannot.
func (q *Queue[T]) add(p Priority, jobs ...job[T]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch waiting := len(q.waiting[p]); {
	case q.stopped:
		answer(jobs, ErrStopped)
	case p == Normal && waiting >= q.limits.Normal, p == Deferrable && waiting >= q.limits.Deferrable:
		answer(jobs, ErrFull)
	default:
		if q.waiting[p] = append(q.waiting[p], jobs...); waiting == 0 && len(q.arrived) == 0 {
			q.arrived <- struct{}{}
		}
	}
}

func answer[T any](jobs []job[T], err error) {
	for _, j := range jobs {
		j.done <- err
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
	// Callers that are answered together come back together. In one batch they would
	// leave the processor idle throughout it; in two, each prepares during the other.
	callers := len(jobs)
	for _, waiting := range q.waiting {
		callers += len(waiting)
	}
	size := min(max((callers+1)/2, worthHalving), q.limits.Batch)
	jobs = jobs[:0]
	for p, waiting := range q.waiting {
		taken := 0
		for ; taken < len(waiting) && len(jobs) < size; taken++ {
			if waiting[taken].ctx.Err() == nil {
				jobs = append(jobs, waiting[taken])
			}
		}
		q.waiting[p] = slices.Delete(waiting, 0, taken)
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
			if crowded { // the first of a crowd woke this ahead of the rest, who are ready too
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
	answer(slices.Concat(q.waiting[:]...), ErrStopped)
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
