package main

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestMain(m *testing.M) { tc.Main(m) }

func TestItFollowsEveryRegionAndGoesOnWhereItStopped(t *testing.T) {
	c, dir := tc.Start(t, tc.Options{Regions: 2}), t.TempDir()
	regions := []string{tc.India + "=" + c.Regions[tc.India].GRPC, tc.Europe + "=" + c.Regions[tc.Europe].GRPC}
	for _, rider := range []string{"before the restart", "after it"} {
		want := []string{c.In(tc.India).Book("bom", rider+" in bom", "key").GetId(), c.In(tc.India).Book("lon", rider+" in lon", "key").GetId()}
		var (
			mu  sync.Mutex
			got []string
		)
		ctx, stop := context.WithCancel(tc.Context(t))
		err := followAll(ctx, dir, regions, c.Tokens.Backend, func(e *onecabv1.WatchEventsResponse) error {
			mu.Lock()
			defer mu.Unlock()
			if got = append(got, e.GetBooking().GetId()); len(got) == len(want) {
				stop()
			}
			return nil
		})
		stop()
		require.ErrorIs(t, err, context.Canceled)
		require.ElementsMatch(t, want, got)
	}
}
