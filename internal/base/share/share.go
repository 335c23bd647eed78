// Package share divides a queue or a memory budget fairly among callers. One caller
// may fill it, but is then evicted in favour of any caller that holds less. So a flood
// hurts its sender first.
package share

import (
	"container/list"
	"context"
)

// Header carries a forwarded call's Key, in decimal.
const Header = "onecab-share"

// Key tells callers apart: each token has its own. The zero Key is the node's own.
type Key uint64

type contextKey struct{}

// With notes whose share a call counts against.
func With(ctx context.Context, k Key) context.Context { return context.WithValue(ctx, contextKey{}, k) }

// Of returns what With noted.
func Of(ctx context.Context) Key {
	k, _ := ctx.Value(contextKey{}).(Key)
	return k
}

// FairQueue holds items up to a total weight, and serves their callers in turn.
// It is not safe for concurrent use.
type FairQueue[T any] struct {
	size, used int
	evict      func(T)
	holders    map[Key]*holder
	turns      list.List // of *holder, the next to be served first
}

type holder struct {
	key     Key
	used    int
	entries list.List // of *Entry[T], the oldest first
	turn    *list.Element
}

// Entry is an item in a FairQueue.
type Entry[T any] struct {
	item   T
	weight int
	holder *holder // nil once it has left
	at     *list.Element
}

// NewFairQueue returns a queue that calls evict with each item that it drops.
func NewFairQueue[T any](size int, evict func(T)) *FairQueue[T] {
	return &FairQueue[T]{size: size, evict: evict, holders: map[Key]*holder{}}
}

// Used returns the weight of all items.
func (q *FairQueue[T]) Used() int { return q.used }

// Add queues an item, or returns nil if it does not fit. To make it fit, Add evicts
// the newest items of callers who hold more than this one would.
func (q *FairQueue[T]) Add(k Key, weight int, item T) *Entry[T] {
	h := q.holders[k]
	if h == nil {
		h = &holder{key: k}
	}
	for weight > q.size-q.used {
		largest := q.largestHolder()
		if largest == nil || largest.used <= h.used+weight {
			return nil
		}
		newest := largest.entries.Back().Value.(*Entry[T])
		q.Remove(newest)
		q.evict(newest.item)
	}
	if h.turn == nil {
		q.holders[k], h.turn = h, q.turns.PushBack(h)
	}
	e := &Entry[T]{item: item, weight: weight, holder: h}
	e.at = h.entries.PushBack(e)
	h.used += weight
	q.used += weight
	return e
}

func (q *FairQueue[T]) largestHolder() (most *holder) {
	for e := q.turns.Front(); e != nil; e = e.Next() {
		if h := e.Value.(*holder); most == nil || h.used > most.used {
			most = h
		}
	}
	return most
}

// Remove takes an entry out, unless that has happened already.
func (q *FairQueue[T]) Remove(e *Entry[T]) {
	h := e.holder
	if h == nil {
		return
	}
	e.holder = nil
	h.used -= e.weight
	q.used -= e.weight
	if h.entries.Remove(e.at); h.entries.Len() == 0 {
		q.turns.Remove(h.turn)
		delete(q.holders, h.key)
	}
}

// Next removes the oldest item of the caller whose turn it is.
func (q *FairQueue[T]) Next() (item T, ok bool) {
	turn := q.turns.Front()
	if turn == nil {
		return item, false
	}
	q.turns.MoveToBack(turn)
	oldest := turn.Value.(*holder).entries.Front().Value.(*Entry[T])
	q.Remove(oldest)
	return oldest.item, true
}
