package devcluster

import (
	"context"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// KillNode ends a region's node with SIGKILL, keeps it down for a while, and
// returns once its successor answers.
func (c *Cluster) KillNode(ctx context.Context, region string, downFor time.Duration) error {
	if err := c.Check(region); err != nil {
		return err
	}
	select {
	case c.nodes[region].kill <- downFor:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := wake.Sleep(ctx, downFor); err != nil {
		return err
	}
	return c.AwaitLinks(ctx, region, func(*onecabv1.Link) bool { return true })
}

// LoseRedis ends a region's Redis, and returns once an empty one has taken its
// place, a while later.
func (c *Cluster) LoseRedis(ctx context.Context, region string, downFor time.Duration) error {
	if err := c.Check(region); err != nil {
		return err
	}
	return c.nodes[region].redis.Crash(ctx, downFor)
}

// RestartDatabase crashes the server that holds every region's database, and
// returns once it has recovered, a while later.
func (c *Cluster) RestartDatabase(ctx context.Context, downFor time.Duration) error {
	return c.postgres.Crash(ctx, downFor)
}
