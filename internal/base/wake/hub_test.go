package wake_test

import (
	"context"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/testkit/testdb"
)

func TestWakeUpsFoldAndReachOnlyTheirTopic(t *testing.T) {
	var hub wake.Hub
	a, b := hub.Watch(wake.Driver("a")), hub.Watch(wake.Driver("b"))
	hub.Notify(wake.Driver("a"), wake.Booking("b"))
	hub.Notify(wake.Driver("a"))
	require.Equal(t, [2]int{1, 0}, [2]int{len(pending(a)), len(pending(b))})
	b.Close()
	hub.Notify(wake.Driver("b"))
	require.Empty(t, pending(b))
}

func TestWakeUpsCrossBetweenNodes(t *testing.T) {
	options, err := redis.ParseURL(testdb.Redis(t))
	require.NoError(t, err)
	client := redis.NewClient(options)
	ctx, stop := context.WithCancel(t.Context())
	var (
		hubs    [2]wake.Hub
		waiters [2]*wake.Waiter
		bridges sync.WaitGroup
	)
	for i := range hubs {
		waiters[i] = hubs[i].Watch(wake.Driver("a b"))
		bridges.Go(func() { hubs[i].Bridge(ctx, client, "channel") })
		<-pending(waiters[i]) // subscribing wakes everyone, as anything may have been missed
	}
	hubs[0].Notify(wake.Links, wake.Driver("a b"))
	<-pending(waiters[1])
	stop()
	bridges.Wait()
	require.NoError(t, client.Close())
}

func pending(w *wake.Waiter) sched.Channel { return w.Signal.(sched.Channel) }
