package replay

import (
	"context"
	"iter"
	"slices"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/money"
	"github.com/onecab/onecab/internal/lab/tripfile"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// planBatch trips are located at a time.
const planBatch = 4096

// Plan is the rides of a trip file. Of each it holds only the city, and reads the rest
// from the file when it is due.
type Plan struct {
	// Cities are those that have rides.
	Cities []*onecabv1.City
	// Count is the number of rides.
	Count int

	file     *tripfile.File
	currency string
	// located has each trip's place in Cities, counted from 1, or 0 for none.
	located []uint16
}

// NewPlan finds out which city each trip starts in. It notes the trips that start in
// none as skipped.
func NewPlan(ctx context.Context, c *cluster.Cluster, file *tripfile.File, currency string) (*Plan, error) {
	cities, err := c.Cities(ctx)
	if err != nil {
		return nil, err
	}
	var (
		p       = &Plan{file: file, currency: currency, located: make([]uint16, 0, file.Rows-file.Skipped())}
		locator = newLocator(ctx, c, cities)
		places  = map[string]uint16{}
		batch   []tripfile.Trip
	)
	flush := func() error {
		ids, err := locator.locate(ctx, batch)
		for i, id := range ids {
			if places[*id] == 0 && *id != "" {
				if at := slices.IndexFunc(cities, func(city *onecabv1.City) bool { return city.GetId() == *id }); at >= 0 {
					p.Cities = append(p.Cities, cities[at])
					places[*id] = uint16(len(p.Cities))
				}
			}
			if p.located = append(p.located, places[*id]); places[*id] == 0 {
				file.Skip("pickup is outside every city", batch[i].Line)
			} else {
				p.Count++
			}
		}
		batch = batch[:0]
		return err
	}
	for trip, err := range file.Trips() {
		if batch = append(batch, trip); err == nil && len(batch) == planBatch {
			err = flush()
		}
		if err != nil {
			return nil, err
		}
	}
	return p, flush()
}

// Rides yields the rides in the order of their starts.
func (p *Plan) Rides() iter.Seq2[Ride, error] {
	return func(yield func(Ride, error) bool) {
		located := p.located
		for trip, err := range p.file.Trips() {
			if err != nil {
				yield(Ride{}, err)
				return
			}
			city := located[0]
			if located = located[1:]; city == 0 {
				continue
			}
			r := Ride{City: p.Cities[city-1], Pickup: booking.Point(trip.Pickup), Dropoff: booking.Point(trip.Dropoff), Start: trip.Start, Duration: trip.Duration}
			if trip.Fare > 0 {
				r.Fare = money.Round(trip.Fare, p.currency)
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}
