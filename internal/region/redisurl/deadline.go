package redisurl

import (
	"cmp"
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// attemptTimeout bounds one wait on one connection. It is also how long a connection
	// may lie idle: when one turns out to be frozen, the pool has by then dropped all the
	// others that froze with it, and the next attempt dials.
	attemptTimeout = 1500 * time.Millisecond
	// callTimeout bounds a call with all its attempts.
	callTimeout = 2 * attemptTimeout
)

// limitAttempts sets those of some options that the URL has left open.
func limitAttempts(options ...*time.Duration) {
	for _, option := range options {
		*option = cmp.Or(*option, attemptTimeout)
	}
}

// deadline is the hook that applies callTimeout.
type deadline struct{}

func (deadline) DialHook(next redis.DialHook) redis.DialHook { return next }

func (deadline) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return bounded(next) }

func (deadline) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return bounded(next)
}

func bounded[T any](next func(context.Context, T) error) func(context.Context, T) error {
	return func(ctx context.Context, commands T) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return next(ctx, commands)
	}
}
