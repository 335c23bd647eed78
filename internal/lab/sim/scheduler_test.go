package sim

import (
	"cmp"
	"container/heap"
	"fmt"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// loop runs tasks one at a time, in simulated time. All chance comes from one
// generator, so a seed decides everything.
type loop struct {
	*rand.Rand
	now      time.Duration
	timers   timers
	current  *task
	tasks    []*task
	idle     []*task // their coroutines are used again, as new ones must grow a stack
	stopped  bool
	panicked string // the first panic of a task, which also stops the loop
}

// timer resumes a task, or calls a function.
type timer struct {
	at time.Duration
	// rank breaks ties. It is drawn before the wait, so it does not matter in which order
	// tasks are woken, which may be that of a map.
	rank  uint64
	index int // in the heap, or -1
	task  *task
	fire  func()
}

// task is a coroutine. It gives way only where it waits.
type task struct {
	timer
	process *process // nil for people and faults
	body    func()
	resume  func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
	dead    bool
}

// killed is the panic that unwinds a stopped task.
type killed struct{}

func (l *loop) spawn(body func()) { l.spawnIn(nil, body) }

func (l *loop) spawnIn(p *process, body func()) {
	if len(l.idle) == 0 {
		l.idle = append(l.idle, l.newTask())
	}
	t := l.idle[len(l.idle)-1]
	l.idle = l.idle[:len(l.idle)-1]
	t.process, t.body, t.rank = p, body, l.Uint64()
	l.set(&t.timer, l.now)
}

func (l *loop) newTask() *task {
	t := &task{}
	t.timer = timer{index: -1, task: t}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				l.panicked = cmp.Or(l.panicked, fmt.Sprintf("%v\n%s", r, debug.Stack()))
			}
		}()
		for t.yield = yield; ; {
			t.body()
			if t.process, l.idle = nil, append(l.idle, t); !yield(struct{}{}) {
				return
			}
		}
	})
	l.tasks = append(l.tasks, t)
	return t
}

// run returns once stopped is set, and leaves no task behind.
func (l *loop) run() {
	defer l.kill(func(*task) bool { return true })
	for !l.stopped && l.panicked == "" {
		next := heap.Pop(&l.timers).(*timer)
		switch l.now, l.current = next.at, next.task; {
		case next.task == nil:
			next.fire()
		case next.task.process != nil && next.task.process.pausedUntil > l.now:
			l.set(next, next.task.process.pausedUntil)
		default:
			next.task.resume()
		}
	}
}

// kill ends tasks where they wait. Their deferred calls run, but cannot wait.
func (l *loop) kill(which func(*task) bool) {
	killer := l.current
	for _, t := range l.tasks {
		if which(t) {
			l.clear(&t.timer)
			t.dead, l.current = true, t
			t.stop()
		}
	}
	l.tasks, l.current = slices.DeleteFunc(l.tasks, func(t *task) bool { return t.dead }), killer
}

// sleep suspends the current task for a time, or until it is woken.
func (l *loop) sleep(d time.Duration) {
	t := l.current
	if t.rank = l.Uint64(); d != sched.Forever && !t.dead {
		l.set(&t.timer, l.now+max(d, 0))
	}
	if t.dead || !t.yield(struct{}{}) {
		panic(killed{})
	}
}

func (l *loop) wake(t *task) {
	if !t.dead {
		l.set(&t.timer, l.now)
	}
}

// await reports whether a condition came true in time.
func (l *loop) await(timeout time.Duration, condition func() bool) bool {
	for began := l.now; !condition(); l.sleep(l.between(50*ms, 250*ms)) {
		if l.now-began >= timeout {
			return false
		}
	}
	return true
}

func (l *loop) afterFunc(d time.Duration, fn func()) (stop func() bool) {
	t := &timer{rank: l.Uint64(), index: -1, fire: fn}
	l.set(t, l.now+max(d, 0))
	return func() bool { return l.clear(t) }
}

func (l *loop) set(t *timer, at time.Duration) {
	if t.at = at; t.index < 0 {
		heap.Push(&l.timers, t)
	} else {
		heap.Fix(&l.timers, t.index)
	}
}

func (l *loop) clear(t *timer) (wasSet bool) {
	if wasSet = t.index >= 0; wasSet {
		heap.Remove(&l.timers, t.index)
	}
	return wasSet
}

// timers is a heap with the next to fire first.
type timers []*timer

func (h timers) Len() int { return len(h) }

func (h timers) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].rank < h[j].rank
}

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *timers) Push(t any) {
	t.(*timer).index, *h = len(*h), append(*h, t.(*timer))
}

func (h *timers) Pop() any {
	t := (*h)[len(*h)-1]
	t.index, *h = -1, (*h)[:len(*h)-1]
	return t
}

func (l *loop) oneIn(n int) bool { return l.IntN(n) == 0 }

func (l *loop) between(least, most time.Duration) time.Duration {
	return least + time.Duration(l.Int64N(int64((most-least)/ms)+1))*ms
}

func pick[T any](l *loop, from []T) T { return from[l.IntN(len(from))] }

func without[T comparable](items []T, item T) []T {
	if i := slices.Index(items, item); i >= 0 {
		return slices.Delete(items, i, i+1)
	}
	return items
}
