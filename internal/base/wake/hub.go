// Package wake tells waiting goroutines, on every node of a region, that
// something is worth reading again. A wake-up carries no data and may be lost,
// so whoever waits for one also looks again after a while.
package wake

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
)

// Topic is what a wake-up is about.
type Topic string

// Topics about the whole region.
const (
	Tenures   Topic = "tenures"   // the stored tenures changed
	Routes    Topic = "routes"    // this node's view of owners or of reachable peers changed
	Links     Topic = "links"     // a link was cut or restored
	Payments  Topic = "payments"  // a payment needs a step
	Unsettled Topic = "unsettled" // the reconciler has work
)

// Booking is about a booking or its driver's position.
func Booking(id string) Topic { return Topic("booking:" + id) }

// Driver is about a driver's offer, booking or release.
func Driver(id string) Topic { return Topic("driver:" + id) }

// Log is about new records of a region's log.
func Log(region string) Topic { return Topic("log:" + region) }

// Waiting is about a city's bookings that need an offer.
func Waiting(city string) Topic { return Topic("waiting:" + city) }

// Free is about a city's drivers who can take one.
func Free(city string) Topic { return Topic("free:" + city) }

// Hub delivers wake-ups. The zero Hub delivers them within its node, to goroutines.
type Hub struct {
	scheduler sched.Scheduler

	mu      sync.Mutex
	waiters map[Topic]map[*Waiter]struct{}
	outbox  map[Topic]struct{} // for the other nodes; nil unless Bridge runs
	outward sched.Channel
}

// NewHub returns a hub whose waiters are a scheduler's tasks.
func NewHub(s sched.Scheduler) *Hub { return &Hub{scheduler: s} }

// Scheduler returns what the hub's waiters run on.
func (h *Hub) Scheduler() sched.Scheduler { return cmp.Or(h.scheduler, sched.Real) }

// Waiter receives the wake-ups of some topics.
type Waiter struct {
	sched.Signal
	hub    *Hub
	topics []Topic
}

// Watch starts to collect wake-ups. Call it before reading what they are about,
// and Close the waiter afterwards.
func (h *Hub) Watch(topics ...Topic) *Waiter {
	w := &Waiter{h.Scheduler().NewSignal(), h, topics}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiters == nil {
		h.waiters = map[Topic]map[*Waiter]struct{}{}
	}
	for _, t := range topics {
		if h.waiters[t] == nil {
			h.waiters[t] = map[*Waiter]struct{}{}
		}
		h.waiters[t][w] = struct{}{}
	}
	return w
}

// Close stops collecting.
func (w *Waiter) Close() {
	w.hub.mu.Lock()
	defer w.hub.mu.Unlock()
	for _, t := range w.topics {
		if delete(w.hub.waiters[t], w); len(w.hub.waiters[t]) == 0 {
			delete(w.hub.waiters, t)
		}
	}
}

// Sleep waits for a while, in real time. It fails only if ctx ends.
func Sleep(ctx context.Context, d time.Duration) error { return sched.Sleep(ctx, sched.Real, d) }

// Notify wakes those who watch any of the topics, on every node.
func (h *Hub) Notify(topics ...Topic) {
	h.NotifyHere(topics...)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range topics {
		if h.outbox != nil && len(h.outbox) < maxOutbox {
			h.outbox[t] = struct{}{}
			h.outward.Notify()
		}
	}
}

// NotifyHere is Notify for this node alone.
func (h *Hub) NotifyHere(topics ...Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range topics {
		nudgeAll(h.waiters[t])
	}
}
