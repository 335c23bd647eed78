package replay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paulmach/orb"
	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/config/boundary"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/lab/tripfile"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	// outlineTimeout is how long an outline is worth waiting for.
	outlineTimeout = 10 * time.Second
	maxAsked       = 1 << 16
)

// locator asks the cluster only about the points that the outlines leave open.
type locator struct {
	cluster  *cluster.Cluster
	outlines outlines
	// Some cities publish only the centres of their districts, so points repeat.
	asked map[orb.Point]*string
}

func newLocator(ctx context.Context, c *cluster.Cluster, cities []*onecabv1.City) *locator {
	return &locator{cluster: c, outlines: fetchOutlines(ctx, c.Any(), cities), asked: map[orb.Point]*string{}}
}

// locate returns the ID of the city that each trip starts in, or "".
func (l *locator) locate(ctx context.Context, trips []tripfile.Trip) ([]*string, error) {
	if len(l.asked) > maxAsked {
		clear(l.asked)
	}
	located := make([]*string, len(trips))
	group, asking := errgroup.WithContext(ctx)
	group.SetLimit(unpacedConcurrency)
	for i := 0; i < len(trips) && asking.Err() == nil; i++ {
		p := trips[i].Pickup
		if id, sure := l.outlines.locate(p); sure {
			located[i] = &id
			continue
		}
		if l.asked[p] == nil {
			id := new(string)
			l.asked[p] = id
			group.Go(func() (err error) {
				*id, err = resolve(asking, l.cluster.Backend(""), p)
				return err
			})
		}
		located[i] = l.asked[p]
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return located, nil
}

func resolve(ctx context.Context, api *client.Client, p orb.Point) (city string, err error) {
	res, err := api.ResolveCity(ctx, &onecabv1.ResolveCityRequest{Point: booking.Point(p)})
	switch {
	case errors.Is(err, client.OutsideServiceArea):
		return "", nil
	case err != nil:
		return "", err
	}
	return res.GetCities()[0].GetId(), nil
}

// outlines is every city's outline, vertex for vertex as the server has it.
type outlines []outline

type outline struct {
	*boundary.Boundary
	city string
}

// fetchOutlines returns nil unless it gets every outline; a backend's token gets none.
func fetchOutlines(ctx context.Context, api *client.Client, cities []*onecabv1.City) (all outlines) {
	for _, city := range cities {
		ctx, cancel := context.WithTimeout(ctx, outlineTimeout)
		res, err := api.GetCityMap(ctx, &onecabv1.GetCityMapRequest{CityId: city.GetId()})
		if cancel(); err != nil {
			return nil
		}
		shape, err := boundary.Parse([]byte(res.GetOutlineGeojson()))
		if err != nil {
			return nil
		}
		all = append(all, outline{shape, city.GetId()})
	}
	return all
}

// locate is not sure of a point in two cities: which of them gets it is up to the server.
func (all outlines) locate(p orb.Point) (city string, sure bool) {
	for _, o := range all {
		if o.Contains(p) {
			if city != "" {
				return "", false
			}
			city = o.city
		}
	}
	return city, all != nil
}
