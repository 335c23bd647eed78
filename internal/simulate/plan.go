package simulate

import (
	"context"
	"errors"

	"github.com/paulmach/orb"
	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/internal/money"
	"github.com/onecab/onecab/internal/tripfile"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// Plan asks the cluster which city each trip starts in, and returns the rides to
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
	// Some cities publish only the centres of their districts, so points repeat.
	located := map[orb.Point]*string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(flatOut)
	for _, trip := range file.Trips {
		if located[trip.Pickup] != nil {
			continue
		}
		id := new(string)
		located[trip.Pickup] = id
		group.Go(func() error {
			res, err := c.Backend("").ResolveCity(ctx, &onecabv1.ResolveCityRequest{Point: point(trip.Pickup)})
			if err == nil {
				*id = res.GetCities()[0].GetId()
			} else if !errors.Is(err, client.OutsideServiceArea) {
				return err
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	var rides []Ride
	for _, trip := range file.Trips {
		r := Ride{City: byID[*located[trip.Pickup]], Pickup: point(trip.Pickup), Dropoff: point(trip.Dropoff), Start: trip.Start, Duration: trip.Duration}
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

func point(p orb.Point) *onecabv1.Point { return client.Point(p.Lat(), p.Lon()) }
