package booking

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhichReviewsResume(t *testing.T) {
	waiting := booked("ayr", "k", 101, 0).under(101, assign("d"), arrive("d"))
	trip := waiting.under(101, start("d"))
	silent := trip.loseDriver(Silent, Stamp{at(30), 101, Dispatcher}, limits)
	overruled := trip.loseDriver(Overruled, Stamp{at(30), 202, "reconciler"}, limits)
	older := func(b *Booking) *Booking {
		b, _ = throughAnOlderNode(t, b)
		return b
	}
	for name, c := range map[string]struct {
		b          *Booking
		driver     string
		lastBooked time.Time
		want       State
	}{
		"a silent driver returns":        {silent, "d", noon, InTrip},
		"another driver":                 {silent, "e", noon, UnderReview},
		"the rider has booked since":     {silent, "d", at(31), UnderReview},
		"it lost a conflict":             {overruled, "d", noon, UnderReview},
		"silence, by an older node":      {older(silent), "d", noon, InTrip},
		"a conflict, by an older node":   {older(overruled), "d", noon, UnderReview},
		"merged with a lesser trip":      {merge(t, silent, waiting.under(202, cancel(ByRider))).Result, "d", noon, InTrip},
		"merged with a verdict's review": {merge(t, silent, overruled).Result, "d", noon, UnderReview},
		"resumed, and then overruled":    {silent.under(101, resume("d")).loseDriver(Overruled, healing, limits), "d", noon, UnderReview},
		"it has ended":                   {silent.under(101, complete("d", nil)), "d", noon, Completed},
	} {
		before := roundTrip(t, c.b)
		after := before.Resume(healing, c.driver, c.lastBooked)
		assert.Equal(t, c.want, after.State, name)
		assert.Equal(t, c.want != InTrip, after == before, name)
		assert.True(t, after.Supersedes(before), name)
	}
}
