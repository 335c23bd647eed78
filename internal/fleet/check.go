package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Check returns nil if Redis answers, takes a write and does not evict. Its error
// names the cause, and neither a password nor a host.
func (f *Fleet) Check(ctx context.Context) error {
	err := f.redis.Set(ctx, f.prefix+"check", "", time.Minute).Err()
	if cluster, ok := f.redis.(*redis.ClusterClient); ok && err == nil {
		err = cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error { return checkPolicy(ctx, master) })
	} else if err == nil {
		err = checkPolicy(ctx, f.redis)
	}
	switch {
	case err == nil, errors.Is(err, errEvicts):
		return err
	case redis.IsAuthError(err):
		return errors.New("the password is refused by Redis")
	case redis.IsReadOnlyError(err):
		return errors.New("the Redis server is a read-only replica")
	case redis.IsOOMError(err):
		return errors.New("the Redis server is out of memory")
	}
	return errors.New("no answer from Redis")
}

var errEvicts = errors.New("set it to noeviction")

func checkPolicy(ctx context.Context, server redis.UniversalClient) error {
	info := redis.NewInfoCmd(ctx, "info")
	if err := server.Process(ctx, info); err != nil {
		return err
	}
	if policy := info.Item("Memory", "maxmemory_policy"); policy != "" && policy != "noeviction" {
		return fmt.Errorf("maxmemory-policy is %s in Redis, which would evict claims and drivers; %w", policy, errEvicts)
	}
	return nil
}
