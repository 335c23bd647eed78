package commands_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestEveryWorkloadRunsWithoutErrors(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{Regions: 2})
	bench := func(args string) (r tc.Reply) {
		c.RunJSON(&r.Body, strings.Fields("bench --callers 4 --duration 500ms --drivers 2000 "+args)...)
		require.Zero(t, r.Get("errors"), "%s: %v", args, r.Body)
		require.Positive(t, r.Get("perSecond"), args)
		require.LessOrEqual(t, r.Get("p50Ms"), r.Get("p99Ms"), args)
		return r
	}
	paced := bench("book --rate 40")
	require.Equal(t, 20.0, paced.Get("count").(float64)+paced.Get("missed").(float64))
	for _, args := range []string{
		"book --via eu-west-1", "trip", "offer", "heartbeat --streams 3", "watch", "mixed",
		"book --protocol http", "trip --protocol http", "watch --protocol http", "heartbeat --batch 50 --protocol http",
	} {
		bench(args)
	}
	require.Contains(t, c.Run("bench", "juggle").Stderr, "there are book, heartbeat")
}
