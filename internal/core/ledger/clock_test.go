package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

func TestARideKeepsItsTimeWhenItsCityMovesToAnotherClock(t *testing.T) {
	limits := booking.DefaultLimits
	for _, ahead := range []time.Duration{200 * time.Second, -200 * time.Second} {
		t.Run(ahead.String(), func(t *testing.T) {
			east, west, _ := regions(t)
			west.ClockAhead = func(int32) time.Duration { return ahead }
			east.clock = -time.Hour
			old := east.book("ayr", "r0", "k")
			east.clock = 0
			waiting, offered, answered := east.book("ayr", "r1", "k"), east.book("ayr", "r2", "k"), east.book("ayr", "r3", "k")
			east.offer(offered, "d2")
			east.offer(answered, "d3")
			cab, forked := east.assign(east.book("ayr", "r4", "k"), "d4"), east.book("ayr", "r5", "k")

			const passed = 3 * time.Second
			west.clock = ahead + passed
			west.hear(east)
			west.do(&ledger.TakeCity{City: "ayr"})
			require.NoError(t, west.accept(answered), "before it is admitted")
			west.judge()
			east.offer(forked, "d5")
			west.hear(east)
			west.judge()

			left := func(id booking.ID) time.Duration { return west.Entry(id).Due.Sub(west.Now()) }
			assert.Equal(t, limits.Matching-passed, left(waiting))
			assert.Equal(t, limits.Offer-passed, left(offered))
			assert.Equal(t, limits.PickupSilence, left(cab))
			assert.Equal(t, limits.Matching-passed, west.get(forked).MatchBy.Sub(west.Now()))
			assert.Equal(t, booking.NoDriver, west.get(old).Cancellation.Reason)
		})
	}
}
