// Package resilience_test does to one region what production does: restarts,
// lost Redis servers and too much load.
package resilience_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/replay"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestMain(m *testing.M) { tc.Main(m) }

// underLoad runs whole rides through the Go client while each fault happens in turn.
// It requires that every ride completes, with one driver, who had no other meanwhile.
func underLoad(t *testing.T, c *tc.Cluster, through *cluster.Cluster, faults ...func()) replay.Tally {
	const ridesPerFault = 40
	cities, err := c.Cities(tc.Context(t))
	require.NoError(t, err)
	rides := make([]replay.Ride, ridesPerFault*(len(faults)+2))
	for i := range rides {
		at := tc.Place("bom", float64(i%20*50))
		rides[i] = replay.Ride{City: cities[0], Pickup: at, Dropoff: at, Start: time.Unix(0, 0).Add(time.Duration(i) * 50 * time.Millisecond), Duration: 300 * time.Millisecond}
	}
	traffic, ended, over := replay.New(through, 1), make(chan struct{}, len(rides)), make(chan struct{})
	go func() {
		defer close(over)
		assert.NoError(t, traffic.Run(t.Context(), rides, func() { ended <- struct{}{} }))
		close(ended)
	}()
	t.Cleanup(func() { <-over })
	for _, fault := range faults {
		for range ridesPerFault {
			<-ended
		}
		fault()
	}
	<-over
	tally, err := traffic.Tally(tc.Context(t))
	require.NoError(t, err)
	require.Equal(t, [3]int{len(rides), len(rides), 0}, [3]int{tally.Booked, tally.Completed, tally.Duplicates}, "%+v", tally)

	events, err := c.At(tc.India).WatchEvents(tc.Context(t), &onecabv1.WatchEventsRequest{})
	require.NoError(t, err)
	driving, assigned, completed := map[string]bool{}, map[string]bool{}, 0
	tc.Until(t, events, func(e *onecabv1.WatchEventsResponse) bool {
		switch e.GetType() {
		case booking.ChangeAssigned:
			require.False(t, driving[e.GetDriverId()] || assigned[e.GetBooking().GetId()], "assigned twice: %v", e)
			driving[e.GetDriverId()], assigned[e.GetBooking().GetId()] = true, true
		case booking.ChangeCompleted:
			driving[e.GetDriverId()] = false
			completed++
		}
		return completed == len(rides)
	})
	return tally
}

func TestARollingRestartAndAKillFailNoCall(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 1, Env: []string{"ONECAB_LIMITS_OFFER=1m", "ONECAB_DISPATCH_CLAIM=1m"}})
	first, second := c.Node(tc.India), c.AddNode(tc.India)
	both, err := cluster.New(cluster.File{Tokens: c.Tokens, Regions: map[string]cluster.Region{
		tc.India: {GRPC: first.Listen.GRPC}, "its second node": {GRPC: second.Listen.GRPC},
	}})
	require.NoError(t, err)
	t.Cleanup(both.Close)
	restart := func(n *tc.Node, stop func()) func() {
		return func() {
			stop()
			n.Start()
		}
	}
	require.Empty(t, underLoad(t, c, both, restart(first, first.Stop), restart(second, second.Stop), restart(first, first.Kill)).Errors)
}
