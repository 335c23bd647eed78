package drill

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestEachSpellOfTroubleGetsItsOwnTimeToHeal(t *testing.T) {
	const never = -1
	givesUpAt := func(extend func(second int) bool) int {
		var s troublePeriod
		for second := range 300 {
			now := time.Duration(second) * time.Second
			if extend(second) {
				s.extend(now)
			}
			if s.outlasts(20*time.Second, now) {
				return second
			}
		}
		return never
	}
	assert.Equal(t, 24, givesUpAt(func(int) bool { return true }), "no heal")
	assert.Equal(t, 24, givesUpAt(func(s int) bool { return s%2 == 0 }), "no calm")
	assert.Equal(t, never, givesUpAt(func(s int) bool { return s <= 20 }), "a heal just in time")
	assert.Equal(t, never, givesUpAt(func(s int) bool { return s == 100 }), "one troubled sample, long after the last step")
	assert.Equal(t, 124, givesUpAt(func(s int) bool { return s >= 100 }), "later trouble that stays")
}
