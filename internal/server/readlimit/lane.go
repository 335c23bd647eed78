package readlimit

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// maxQueued bounds the waiting calls of one flow.
	maxQueued = 4096
	// maxCooldown caps the cooldown: a slow read may only have waited for the database.
	maxCooldown = 250 * time.Millisecond
)

type limits struct {
	// slots is how many reads run at once. One flow gets all but one, so that its
	// slow reads hold up no other.
	slots   int
	maxWait time.Duration
	// cooldown keeps a slot empty after a read, for that many times as long as the read
	// took, if others are waiting. It caps the processor time that a flood of reads gets.
	cooldown int
}

// lane is the slots of one weight, and the reads that wait for them.
type lane struct {
	limits

	mu      sync.Mutex
	running int
	flows   []*flow // with a read that runs or waits; the one that was served last is last
}

type flow struct {
	name    string
	running int
	queue   list.List // of channels, each closed to give its read a slot
}

// acquire waits for a slot. If timeout is nil it waits for as long as ctx lasts.
func (l *lane) acquire(ctx context.Context, name string, timeout <-chan time.Time) (release func(), err error) {
	granted := make(chan struct{})
	l.mu.Lock()
	f := l.flow(name)
	if timeout != nil && f.queue.Len() >= maxQueued {
		l.mu.Unlock()
		return nil, ErrShed
	}
	place := f.queue.PushBack(granted)
	l.fill()
	l.mu.Unlock()

	select {
	case <-granted:
	case <-timeout:
		err = ErrShed
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil && l.withdraw(f, place, granted) {
		return nil, err
	}
	began := time.Now()
	return sync.OnceFunc(func() { l.release(f, time.Since(began)) }), nil
}

func (l *lane) flow(name string) *flow {
	if i := slices.IndexFunc(l.flows, func(f *flow) bool { return f.name == name }); i >= 0 {
		return l.flows[i]
	}
	f := &flow{name: name}
	l.flows = append(l.flows, f)
	return f
}

// fill gives the free slots to the flows in turn, and forgets the idle ones.
func (l *lane) fill() {
	l.flows = slices.DeleteFunc(l.flows, func(f *flow) bool { return f.running == 0 && f.queue.Len() == 0 })
	for l.running < l.slots {
		i := slices.IndexFunc(l.flows, func(f *flow) bool { return f.queue.Len() > 0 && f.running < l.slots-1 })
		if i < 0 {
			return
		}
		f := l.flows[i]
		l.flows = append(slices.Delete(l.flows, i, i+1), f)
		l.running++
		f.running++
		granted, _ := f.queue.Remove(f.queue.Front()).(chan struct{})
		close(granted)
	}
}

// withdraw takes a read out of its queue, unless it has got a slot meanwhile.
func (l *lane) withdraw(f *flow, place *list.Element, granted <-chan struct{}) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-granted:
		return false
	default:
		f.queue.Remove(place)
		l.fill()
		return true
	}
}

func (l *lane) release(f *flow, took time.Duration) {
	free := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.running--
		f.running--
		l.fill()
	}
	if l.cooldown > 0 && l.crowded() {
		time.AfterFunc(min(took*time.Duration(l.cooldown), maxCooldown), free)
	} else {
		free()
	}
}

func (l *lane) crowded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.flows, func(f *flow) bool { return f.queue.Len() > 0 })
}
