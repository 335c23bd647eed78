package embedded

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/onecab/onecab/internal/base/wake"
)

// expiryTick is how late a key can expire in miniredis.
const expiryTick = 50 * time.Millisecond

func startMiniredis() (*Redis, error) {
	password := rand.Text()
	server := miniredis.NewMiniRedis()
	server.RequireAuth(password)
	if err := server.Start(); err != nil {
		return nil, fmt.Errorf("start miniredis: %w", err)
	}
	running, cancel := context.WithCancel(context.Background())
	go expireKeys(running, server)
	return &Redis{
		URL:         redisURL(server.Addr(), password),
		Description: "miniredis in this process (install Redis or Valkey for real speed)",
		stop: func() error {
			cancel()
			server.Close()
			return nil
		},
		crash: func(ctx context.Context, downFor time.Duration) error {
			server.Close()
			server.FlushAll()
			if err := wake.Sleep(ctx, downFor); err != nil {
				return err
			}
			return server.Restart()
		},
	}, nil
}

// expireKeys drives miniredis's clock, which never moves by itself.
func expireKeys(ctx context.Context, server *miniredis.Miniredis) {
	ticks := time.Tick(expiryTick)
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			server.FastForward(now.Sub(last))
			last = now
		}
	}
}
