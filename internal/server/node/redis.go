package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/onecab/onecab/internal/region/fleet"
	"github.com/onecab/onecab/internal/region/redisurl"
)

// connectRedis fails if Redis or its URL is set up wrongly. It only warns if Redis
// is away: the region books without it.
func (n *node) connectRedis(ctx context.Context) (err error) {
	if n.redis, err = redisurl.Open(n.config.RedisURL); err != nil {
		return fmt.Errorf("redis_url %w", err)
	}
	fault, faulty := errors.AsType[*fleet.Fault](fleet.Check(ctx, n.redis, n.config.Region))
	switch {
	case faulty && fault.Lasting:
		return errors.Join(fault, n.redis.Close())
	case faulty:
		slog.Warn(fault.Error()+"; rides may get no driver until that is mended", "error", fault.Cause)
	}
	return nil
}
