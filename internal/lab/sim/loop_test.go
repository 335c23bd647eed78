package sim

import (
	"iter"
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

const (
	ms      = time.Millisecond
	second  = time.Second
	forever = time.Hour
)

// loop runs tasks one at a time, in simulated time. All chance comes from one
// generator, so a seed decides everything.
type loop struct {
	*rand.Rand
	now     time.Duration
	tasks   []*task
	alarms  []*task // by wakeAt, the next one last
	waiting []*task // those with a condition
	stopped bool
}

// task is a coroutine: it reads as the server's goroutines do, but gives way
// only where it sleeps or waits.
type task struct {
	*loop
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	wakeAt time.Duration
	until  func() bool
}

// killed is the panic that unwinds a stopped task.
type killed struct{}

func (l *loop) spawn(body func(*task)) *task {
	t := &task{loop: l}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				panic(r)
			}
		}()
		t.yield = yield
		body(t)
	})
	l.tasks = append(l.tasks, t)
	t.setAlarm(0)
	return t
}

// run returns once stopped is set, and leaves no task behind.
func (l *loop) run() {
	defer func() {
		for _, t := range l.tasks {
			t.stop()
		}
	}()
	for !l.stopped {
		last := len(l.alarms) - 1
		t := l.alarms[last]
		l.alarms, l.now = l.alarms[:last], t.wakeAt
		if t.until != nil {
			l.waiting, t.until = without(l.waiting, t), nil
		}
		t.resume()
	}
}

// notify wakes the tasks whose conditions have come true.
func (l *loop) notify() {
	for _, t := range l.waiting {
		if t.wakeAt > l.now && t.until() {
			t.hurry()
		}
	}
}

func (t *task) setAlarm(after time.Duration) {
	t.wakeAt = t.now + after
	at := sort.Search(len(t.alarms), func(i int) bool { return t.alarms[i].wakeAt <= t.wakeAt })
	t.alarms = slices.Insert(t.alarms, at, t)
}

// hurry ends the task's sleep now.
func (t *task) hurry() {
	if slices.Contains(t.alarms, t) {
		t.alarms = without(t.alarms, t)
		t.setAlarm(0)
	}
}

func (t *task) kill() {
	t.alarms, t.waiting = without(t.alarms, t), without(t.waiting, t)
	t.stop()
}

func (t *task) sleep(d time.Duration) {
	t.setAlarm(d)
	if !t.yield(struct{}{}) {
		panic(killed{})
	}
}

// await reports whether a condition came true in time. It is looked at on notify.
func (t *task) await(timeout time.Duration, condition func() bool) bool {
	for deadline := t.now + timeout; !condition(); t.sleep(deadline - t.now) {
		if t.now >= deadline {
			return false
		}
		t.until, t.waiting = condition, append(t.waiting, t)
	}
	return true
}

func (l *loop) oneIn(n int) bool { return l.IntN(n) == 0 }

func (l *loop) between(least, most time.Duration) time.Duration {
	return least + time.Duration(l.Int64N(int64((most-least)/ms)+1))*ms
}

func pick[T any](l *loop, from []T) T { return from[l.IntN(len(from))] }

func without(tasks []*task, t *task) []*task {
	if i := slices.Index(tasks, t); i >= 0 {
		return slices.Delete(tasks, i, i+1)
	}
	return tasks
}
