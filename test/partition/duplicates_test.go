package partition_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

// Only the third region can see both cabs while the other two are cut apart.
func TestTheDuplicateGaugeRisesWithASecondCabAndFallsWithTheVerdict(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Options{})
	setLink := func(cutFor time.Duration) {
		tc.Await(t, func(collect *assert.CollectT) {
			change, err := c.SetLink(t.Context(), tc.India, tc.Europe, cutFor)
			require.NoError(collect, err)
			require.True(collect, change.Settled)
		})
	}
	awaitGauge := func(want float64) {
		tc.Await(t, func(t *assert.CollectT) {
			require.Equal(t, want, c.Node(tc.America).Metric(t, "onecab_duplicate_active_trips"))
		})
	}
	setLink(time.Hour)
	for region, city := range map[string]string{tc.India: "bom", tc.Europe: "lon"} {
		in := c.In(region)
		in.Driver(city, "driver in "+city, 0).Take(in.Book(city, "rider", "key for "+city).GetId())
	}
	awaitGauge(1)
	setLink(0)
	awaitGauge(0)
}
