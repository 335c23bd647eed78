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
	// A subscription that answers no ping for deafAfter has frozen, and is replaced.
	pingEvery        = time.Second
	deafAfter        = 3 * pingEvery
	resubscribePause = 100 * time.Millisecond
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
	wg.Go(func() {
		for ctx.Err() == nil {
			h.listen(ctx, client.Subscribe(ctx, channel), sender)
			_ = Sleep(ctx, resubscribePause)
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

// listen receives from a subscription until it fails or ctx ends, and closes it. The
// client's own health check would not do: it never waits for its ping's answer.
func (h *Hub) listen(ctx context.Context, subscription *redis.PubSub, self string) {
	ctx, cancel := context.WithCancel(ctx)
	var pinger sync.WaitGroup
	defer pinger.Wait()
	defer cancel()
	pinger.Go(func() {
		for Sleep(ctx, pingEvery) == nil {
			_ = subscription.Ping(ctx) // the receiver misses the answer
		}
		_ = subscription.Close()
	})
	for {
		m, err := subscription.ReceiveTimeout(ctx, deafAfter)
		if err != nil {
			return
		}
		h.receive(m, self)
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
	switch m := m.(type) {
	case *redis.Subscription: // anything may have been missed before it
		for _, waiters := range h.waiters {
			nudgeAll(waiters)
		}
	case *redis.Message:
		if sender, topics, _ := strings.Cut(m.Payload, "\n"); sender != self {
			for t := range strings.SplitSeq(topics, "\n") {
				nudgeAll(h.waiters[Topic(t)])
			}
		}
	}
}

func nudgeAll(waiters map[*Waiter]struct{}) {
	for w := range waiters {
		w.Notify()
	}
}
