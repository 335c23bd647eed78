package simulate

import (
	"context"
	"errors"
	"time"

	"github.com/paulmach/orb"
	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/boundary"
	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/internal/place"
	"github.com/onecab/onecab/internal/tripfile"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// outlineTimeout is how long an outline is worth waiting for.
const outlineTimeout = 10 * time.Second

// locate returns the ID of the city that each trip starts in, or "". It asks the
// cluster only about the points that the outlines leave open.
func locate(ctx context.Context, c *cluster.Cluster, cities []*onecabv1.City, trips []tripfile.Trip) ([]*string, error) {
	outlines := fetchAtlas(ctx, c.Any(), cities)
	located := make([]*string, len(trips))
	// Some cities publish only the centres of their districts, so points repeat.
	asked := map[orb.Point]*string{}
	group, asking := errgroup.WithContext(ctx)
	group.SetLimit(flatOut)
	for i := 0; i < len(trips) && asking.Err() == nil; i++ {
		p := trips[i].Pickup
		if id, sure := outlines.locate(p); sure {
			located[i] = &id
			continue
		}
		if asked[p] == nil {
			id := new(string)
			asked[p] = id
			group.Go(func() (err error) {
				*id, err = resolve(asking, c.Backend(""), p)
				return err
			})
		}
		located[i] = asked[p]
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return located, ctx.Err()
}

func resolve(ctx context.Context, api *client.Client, p orb.Point) (city string, err error) {
	res, err := api.ResolveCity(ctx, &onecabv1.ResolveCityRequest{Point: place.ToAPI(p)})
	switch {
	case errors.Is(err, client.OutsideServiceArea):
		return "", nil
	case err != nil:
		return "", err
	}
	return res.GetCities()[0].GetId(), nil
}

// atlas is every city's outline, vertex for vertex as the server has it.
type atlas []outline

type outline struct {
	*boundary.Boundary
	city string
}

// fetchAtlas returns nil unless it gets every outline; a backend's token gets none.
func fetchAtlas(ctx context.Context, api *client.Client, cities []*onecabv1.City) (a atlas) {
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
		a = append(a, outline{shape, city.GetId()})
	}
	return a
}

// locate is not sure of a point in two cities: which of them gets it is up to the server.
func (a atlas) locate(p orb.Point) (city string, sure bool) {
	for _, o := range a {
		if o.Contains(p) {
			if city != "" {
				return "", false
			}
			city = o.city
		}
	}
	return city, a != nil
}
