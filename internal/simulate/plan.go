package simulate

import (
	"context"

	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/internal/money"
	"github.com/onecab/onecab/internal/place"
	"github.com/onecab/onecab/internal/tripfile"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Plan finds out which city each trip starts in, and returns the rides to
// book. It notes the trips that start in none as skipped.
func Plan(ctx context.Context, c *cluster.Cluster, file *tripfile.File, currency string) ([]Ride, error) {
	cities, err := c.Cities(ctx)
	if err != nil {
		return nil, err
	}
	byID := map[string]*onecabv1.City{}
	for _, city := range cities {
		byID[city.GetId()] = city
	}
	located, err := locate(ctx, c, cities, file.Trips)
	if err != nil {
		return nil, err
	}

	var rides []Ride
	for i, trip := range file.Trips {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r := Ride{City: byID[*located[i]], Pickup: place.ToAPI(trip.Pickup), Dropoff: place.ToAPI(trip.Dropoff), Start: trip.Start, Duration: trip.Duration}
		if r.City == nil {
			file.Skip("pickup is outside every city", trip.Line)
			continue
		}
		if trip.Fare > 0 {
			r.Fare = money.Round(trip.Fare, currency)
		}
		rides = append(rides, r)
	}
	return rides, nil
}
