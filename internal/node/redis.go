package node

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/onecab/onecab/internal/redisurl"
)

// connectRedis only warns if Redis is away: the region books without it.
func (n *node) connectRedis(ctx context.Context) (err error) {
	if n.redis, err = redisurl.Open(n.config.RedisURL); err != nil {
		return fmt.Errorf("redis_url %w", err)
	}
	if err := n.redis.Ping(ctx).Err(); err != nil {
		slog.Warn("Redis does not answer; no ride gets a driver until it does", "error", err)
	} else if policy := n.redis.ConfigGet(ctx, "maxmemory-policy").Val()["maxmemory-policy"]; policy != "" && policy != "noeviction" {
		return fmt.Errorf("maxmemory-policy is %s in Redis, which would evict claims and drivers; set it to noeviction", policy)
	}
	return nil
}
