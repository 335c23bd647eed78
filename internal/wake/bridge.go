package wake

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	maxOutbox = 50_000
	// publishGap folds a busy node's wake-ups into few messages.
	publishGap = 5 * time.Millisecond
)

// Bridge carries wake-ups between the region's nodes over a Redis channel, until
// ctx ends. A message is its sender and its topics, a line each: IDs hold no
// control characters.
func (h *Hub) Bridge(ctx context.Context, client redis.UniversalClient, channel string) {
	sender := rand.Text()
	h.mu.Lock()
	h.outbox, h.outward = map[Topic]struct{}{}, make(chan struct{}, 1)
	h.mu.Unlock()

	var wg sync.WaitGroup
	defer wg.Wait()
	subscription := client.Subscribe(ctx, channel)
	defer func() { _ = subscription.Close() }()
	messages := subscription.ChannelWithSubscriptions()
	wg.Go(func() {
		for m := range messages {
			h.receive(m, sender)
		}
	})
	for Sleep(ctx, publishGap) == nil {
		select {
		case <-h.outward:
			client.Publish(ctx, channel, h.drain(sender)) // a lost wake-up costs only a delay
		case <-ctx.Done():
		}
	}
}

func (h *Hub) drain(sender string) []byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	message := []byte(sender)
	for t := range h.outbox {
		message = append(append(message, '\n'), t...)
	}
	clear(h.outbox)
	return message
}

func (h *Hub) receive(m any, self string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	message, ok := m.(*redis.Message)
	if !ok { // a new subscription: anything may have been missed before it
		for _, waiters := range h.waiters {
			nudgeAll(waiters)
		}
		return
	}
	if sender, topics, _ := strings.Cut(message.Payload, "\n"); sender != self {
		for t := range strings.SplitSeq(topics, "\n") {
			nudgeAll(h.waiters[Topic(t)])
		}
	}
}

func nudgeAll(waiters map[*Waiter]struct{}) {
	for w := range waiters {
		Nudge(w.C)
	}
}
