package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"
)

// connectRedis only warns if Redis is away: the region books without it.
func (n *node) connectRedis(ctx context.Context) error {
	options, err := redis.ParseURL(n.config.RedisURL)
	if err != nil {
		return errors.New("redis_url must be a URL such as redis://:PASSWORD@HOST:PORT/0") // the cause would quote the password
	}
	options.ContextTimeoutEnabled = true
	options.DialerRetries = 1
	n.redis = redis.NewClient(options)
	if err := n.redis.Ping(ctx).Err(); err != nil {
		slog.Warn("Redis does not answer; no ride gets a driver until it does", "error", err)
	} else if policy := n.redis.ConfigGet(ctx, "maxmemory-policy").Val()["maxmemory-policy"]; policy != "" && policy != "noeviction" {
		return fmt.Errorf("maxmemory-policy is %s in Redis, which would evict claims and drivers; set it to noeviction", policy)
	}
	return nil
}
