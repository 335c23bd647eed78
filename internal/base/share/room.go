package share

import (
	"context"
	"sync"

	"github.com/onecab/onecab/internal/wire/apierror"
)

// Room bounds what calls hold while they run.
type Room struct {
	full  error
	least int

	mu   sync.Mutex
	line *Line[func()]
}

// NewRoom returns a room for some bytes, in at most so many places. Its refusal
// says that the node has too many of what.
func NewRoom(bytes, places int, what string) *Room {
	least := max(1, bytes/places)
	return &Room{
		full:  apierror.New(apierror.Overloaded, "this node has too many "+what),
		least: least,
		line:  NewLine(min(bytes, least*places), func(shed func()) { shed() }),
	}
}

// Hold takes a place until leave is called, or fails with OVERLOADED. If the place
// must go to another caller it calls shed, which must not block or use the room.
func (r *Room) Hold(k Key, bytes int, shed func()) (leave func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	place := r.line.Add(k, max(bytes, r.least), shed)
	if place == nil {
		return nil, r.full
	}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.line.Remove(place)
	}, nil
}

// Enter is Hold for ctx's caller. The context that it returns ends if the place is
// lost, with OVERLOADED as its cause.
func (r *Room) Enter(ctx context.Context, bytes int) (_ context.Context, leave func(), _ error) {
	held, cancel := context.WithCancelCause(ctx)
	release, err := r.Hold(Of(ctx), bytes, func() { cancel(r.full) })
	if err != nil {
		cancel(nil)
		return ctx, nil, err
	}
	return held, func() {
		release()
		cancel(nil)
	}, nil
}

// Shed reports whether a context from Enter has lost its place.
func Shed(ctx context.Context) bool {
	return apierror.ReasonOf(context.Cause(ctx)) == apierror.Overloaded
}
