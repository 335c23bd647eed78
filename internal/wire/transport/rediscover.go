package transport

import (
	"context"
	"time"

	"google.golang.org/grpc/resolver"
)

// askEvery is shorter than the 30 s that gRPC keeps between lookups, which sets the pace.
const askEvery = 10 * time.Second

// DNS returns gRPC's resolver of names, made to look again and again. Left to itself
// it does so only when a connection ends, and misses nodes that were added behind a name.
func DNS() resolver.Builder { return Every(askEvery, resolver.Get("dns")) }

// Every makes a builder's resolvers look again at an interval.
func Every(interval time.Duration, b resolver.Builder) resolver.Builder { return builder{b, interval} }

type builder struct {
	resolver.Builder
	interval time.Duration
}

func (b builder) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	r, err := b.Builder.Build(target, conn, options)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ticks := time.Tick(b.interval); ; {
			select {
			case <-ticks:
				r.ResolveNow(resolver.ResolveNowOptions{})
			case <-ctx.Done():
				return
			}
		}
	}()
	return stoppable{r, stop}, nil
}

type stoppable struct {
	resolver.Resolver
	stop func()
}

func (s stoppable) Close() {
	s.stop()
	s.Resolver.Close()
}
