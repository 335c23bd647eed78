// Package share divides bounded room among callers. One caller may fill it all,
// but then gives way to any other that holds less, so a flood is shed first.
package share

import (
	"container/list"
	"context"
)

// Header carries a forwarded call's Key, in decimal.
const Header = "onecab-share"

// Key tells callers apart. The zero Key is the node's own.
type Key uint64

type contextKey struct{}

// With notes whose share a call counts against.
func With(ctx context.Context, k Key) context.Context { return context.WithValue(ctx, contextKey{}, k) }

// Of returns what With noted.
func Of(ctx context.Context) Key {
	k, _ := ctx.Value(contextKey{}).(Key)
	return k
}

// Line holds items up to a total weight. It is not safe for concurrent use.
type Line[T any] struct {
	size, used int
	shed       func(T)
	holders    map[Key]*holder
	turns      list.List // of *holder, the next to be served first
}

type holder struct {
	key    Key
	used   int
	places list.List // of *Place[T], the oldest first
	turn   *list.Element
}

// Place is an item's place in a Line.
type Place[T any] struct {
	item   T
	weight int
	holder *holder // nil once it has left
	at     *list.Element
}

// NewLine returns a line that calls shed with each item that has to give way.
func NewLine[T any](size int, shed func(T)) *Line[T] {
	return &Line[T]{size: size, shed: shed, holders: map[Key]*holder{}}
}

// Used returns the weight of all items.
func (l *Line[T]) Used() int { return l.used }

// Add returns the item's place, or nil if there is no room. It makes room by
// shedding the newest items of callers who hold more than this one would.
func (l *Line[T]) Add(k Key, weight int, item T) *Place[T] {
	h := l.holders[k]
	if h == nil {
		h = &holder{key: k}
	}
	for weight > l.size-l.used {
		greediest := l.greediest()
		if greediest == nil || greediest.used <= h.used+weight {
			return nil
		}
		newest := greediest.places.Back().Value.(*Place[T])
		l.Remove(newest)
		l.shed(newest.item)
	}
	if h.turn == nil {
		l.holders[k], h.turn = h, l.turns.PushBack(h)
	}
	p := &Place[T]{item: item, weight: weight, holder: h}
	p.at = h.places.PushBack(p)
	h.used += weight
	l.used += weight
	return p
}

func (l *Line[T]) greediest() (most *holder) {
	for e := l.turns.Front(); e != nil; e = e.Next() {
		if h := e.Value.(*holder); most == nil || h.used > most.used {
			most = h
		}
	}
	return most
}

// Remove gives a place up, unless that has happened already.
func (l *Line[T]) Remove(p *Place[T]) {
	h := p.holder
	if h == nil {
		return
	}
	p.holder = nil
	h.used -= p.weight
	l.used -= p.weight
	if h.places.Remove(p.at); h.places.Len() == 0 {
		l.turns.Remove(h.turn)
		delete(l.holders, h.key)
	}
}

// Next removes the oldest item of the caller whose turn it is.
func (l *Line[T]) Next() (item T, ok bool) {
	turn := l.turns.Front()
	if turn == nil {
		return item, false
	}
	l.turns.MoveToBack(turn)
	oldest := turn.Value.(*holder).places.Front().Value.(*Place[T])
	l.Remove(oldest)
	return oldest.item, true
}
