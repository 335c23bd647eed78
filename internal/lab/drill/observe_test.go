package drill

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestTheSuccessRateFollowsTheLatestCallsOfRealCities(t *testing.T) {
	var w realCityWatch
	rate := func(served, rejected, rejectedInTestCity float64) float64 {
		cities := []*onecabv1.City{{Id: "lon"}, {Id: "sea", Test: true}}
		return w.successRate(statuses{
			"europe": {Cities: cities, BookCalls: []*onecabv1.BookCalls{{CityId: "lon", OwnerCalls: served}}},
			"india": {Cities: cities, BookCalls: []*onecabv1.BookCalls{
				{CityId: "lon", SecondaryCalls: served + rejected, SecondaryRejects: rejected},
				{CityId: "sea", SecondaryCalls: rejectedInTestCity, SecondaryRejects: rejectedInTestCity},
			}},
		})
	}
	assert.InDelta(t, 1, rate(1000, 500, 0), 1e-9, "what came before the drill does not count")
	assert.InDelta(t, 1, rate(1000, 500, 900), 1e-9, "nor do test cities")
	assert.InDelta(t, 0.975, rate(1000, 501, 900), 1e-9, "one failure in a quiet city is not 0%")
	assert.InDelta(t, 1, rate(9000, 501, 900), 1e-9)
	assert.InDelta(t, 0.5, rate(9030, 531, 900), 1e-9, "earlier successes do not hide an outage")
	assert.InDelta(t, 0.5, rate(3, 0, 0), 1e-9, "new nodes count from zero")
}
