package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
)

func TestAResumedRideTakesNoOtherRidesPlace(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(east, west *region)
		want      booking.State
	}{
		"nothing happened":           {func(_, _ *region) {}, booking.InTrip},
		"the rider booked here":      {func(east, _ *region) { east.book("ayr", "rider", "again") }, booking.UnderReview},
		"the rider booked elsewhere": {func(_, west *region) { west.book("bath", "rider", "again") }, booking.UnderReview},
		"the driver has another cab": {func(_, west *region) { west.assign(west.book("bath", "other", "k"), "d") }, booking.UnderReview},
	} {
		east, west, _ := regions(t)
		id := east.assign(east.book("ayr", "rider", "k"), "d")
		east.change(id, ledger.Arrive("d"), ledger.Start("d"))
		east.clock = booking.DefaultLimits.TripSilence
		east.do(&ledger.Expire{ID: id})
		c.meanwhile(east, west)
		east.hear(west)

		head, resume := east.head(), &ledger.Resume{ID: id, Driver: "d"}
		east.do(resume)
		assert.Equal(t, c.want, resume.Result.State, name)
		assert.Equal(t, c.want == booking.InTrip, east.head() != head, "%s: only a change is logged", name)
	}
}
