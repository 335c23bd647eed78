package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/cluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const (
	// fenceTimeout is short because the old owner is usually gone.
	fenceTimeout = 2 * time.Second
	// moveTimeout allows for a target that must fetch everything first.
	moveTimeout = 30 * time.Minute
)

// move is one city's change of owner, as the result shows it.
type move struct {
	Before message  `json:"before"`
	After  message  `json:"after"`
	Risk   *message `json:"risk,omitempty"`
	Fenced *bool    `json:"fenced,omitempty"`

	before, after *onecabv1.City
}

func newMove(before, after *onecabv1.City) move {
	return move{Before: message{before}, After: message{after}, before: before, after: after}
}

// failoverFlags are the choices of a forced takeover.
type failoverFlags struct {
	to              string
	dryRun, noFence bool
}

func (f *failoverFlags) add(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&f.to, "to", "", "the `REGION` that takes over")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "only show the risk")
	cmd.Flags().BoolVar(&f.noFence, "no-fence", false, "leave the old owner serving until a peer tells it, for drills")
	return require(cmd, "to")
}

func (a *app) city() *cobra.Command {
	var flags failoverFlags
	named := func(ctx context.Context, c *cluster.Cluster, id string) ([]*onecabv1.City, error) {
		cities, err := citiesWhere(ctx, c, flags.to, func(city *onecabv1.City) bool { return city.GetId() == id })
		if err == nil && len(cities) == 0 {
			err = fmt.Errorf("there is no city %q; onecab status lists them", id)
		}
		return cities, err
	}
	move := a.client("move CITY", "Hand a city over to another region, losing nothing", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		cities, err := named(ctx, c, args[0])
		if err != nil {
			return err
		}
		return a.handOver(ctx, c, cities, flags.to)
	})
	move.Flags().StringVar(&flags.to, "to", "", "the `REGION` that takes over")
	failover := a.client("failover CITY", "Take a city by force from a region that is lost", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		cities, err := named(ctx, c, args[0])
		if err != nil {
			return err
		}
		return a.failOver(ctx, c, cities, flags)
	})
	return group("city", "Move a city between regions", require(move, "to"), flags.add(failover))
}

func (a *app) region() *cobra.Command {
	var flags failoverFlags
	failover := a.client("failover REGION", "Take all of a lost region's cities by force", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		cities, err := citiesWhere(ctx, c, flags.to, func(city *onecabv1.City) bool { return city.GetOwnerRegion() == args[0] })
		if err := errors.Join(err, c.Check(args[0])); err != nil {
			return err
		}
		return a.failOver(ctx, c, cities, flags)
	})
	failback := a.client("failback REGION", "Hand a region back the cities that started there", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		cities, err := citiesWhere(ctx, c, args[0], func(city *onecabv1.City) bool { return city.GetHomeRegion() == args[0] })
		if err != nil {
			return err
		}
		return a.handOver(ctx, c, cities, args[0])
	})
	return group("region", "Fail a region over and back, or repair it after a restore", flags.add(failover), failback, a.recoverRegion())
}

// citiesWhere picks the cities for a move to a region.
func citiesWhere(ctx context.Context, c *cluster.Cluster, to string, keep func(*onecabv1.City) bool) ([]*onecabv1.City, error) {
	if err := c.Check(to); err != nil {
		return nil, err
	}
	cities, err := c.Cities(ctx)
	return slices.DeleteFunc(cities, func(city *onecabv1.City) bool { return !keep(city) }), err
}

// moveEach asks once, then moves the cities that need it. It prints what was done
// even if a later city fails.
func (a *app) moveEach(ctx context.Context, cities []*onecabv1.City, to, question string, do func(context.Context, *onecabv1.City) (move, error)) error {
	var ids []string
	for _, city := range cities {
		if city.GetOwnerRegion() != to {
			ids = append(ids, city.GetId())
		}
	}
	if len(ids) > 0 {
		if err := a.confirm(ctx, question, list(ids), to); err != nil {
			return err
		}
	}
	var (
		moves  = []move{}
		failed error
	)
	for _, city := range cities {
		m, err := newMove(city, city), error(nil)
		if city.GetOwnerRegion() != to {
			ctx, cancel := context.WithTimeout(ctx, moveTimeout)
			m, err = do(ctx, city)
			cancel()
		}
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", city.GetId(), err))
		} else {
			moves = append(moves, m)
		}
	}
	if len(moves) == 0 && failed != nil {
		return failed
	}
	return errors.Join(failed, a.print(object{"moves": moves}, func(p page) {
		p.line("CITY\tBEFORE\tAFTER\t")
		for _, m := range moves {
			note := ""
			if m.Fenced != nil && !*m.Fenced {
				note = m.before.GetOwnerRegion() + " is not fenced, and may serve until a peer tells it"
			}
			p.line("%s\t%s\t%s\t%s", m.before.GetId(), tenure(m.before), tenure(m.after), note)
		}
	}))
}

func tenure(city *onecabv1.City) string {
	return fmt.Sprintf("%s (epoch %d)", city.GetOwnerRegion(), city.GetEpoch())
}

func (a *app) handOver(ctx context.Context, c *cluster.Cluster, cities []*onecabv1.City, to string) error {
	return a.moveEach(ctx, cities, to, "Hand %s over to %s? Calls wait for a moment; none fails.", func(ctx context.Context, city *onecabv1.City) (move, error) {
		res, err := c.At(to).MoveCity(ctx, &onecabv1.MoveCityRequest{CityId: city.GetId(), ToRegion: to})
		return newMove(res.GetBefore(), res.GetAfter()), err
	})
}

func (a *app) failOver(ctx context.Context, c *cluster.Cluster, cities []*onecabv1.City, flags failoverFlags) error {
	previews := make([]*onecabv1.FailoverCityResponse, len(cities))
	for i, city := range cities {
		var err error
		if previews[i], err = c.At(flags.to).FailoverCity(ctx, &onecabv1.FailoverCityRequest{CityId: city.GetId(), ToRegion: flags.to, DryRun: true}); err != nil {
			return err
		}
	}
	preview := func(p page) {
		for _, res := range previews {
			printRisk(p, res, flags.to)
		}
	}
	if flags.dryRun {
		return a.print(object{"dryRun": true, "moves": messages(previews)}, preview)
	}
	if err := tabulate(a.errOut, preview); err != nil {
		return err
	}
	return a.moveEach(ctx, cities, flags.to, "Take %s to %s by force?", func(ctx context.Context, city *onecabv1.City) (move, error) {
		res, err := c.At(flags.to).FailoverCity(ctx, &onecabv1.FailoverCityRequest{CityId: city.GetId(), ToRegion: flags.to})
		if err != nil {
			return move{}, err
		}
		m := newMove(res.GetBefore(), res.GetAfter())
		m.Risk, m.Fenced = &message{res.GetRisk()}, new(!flags.noFence && fence(ctx, c, city.GetOwnerRegion(), res.GetAfter()))
		return m, nil
	})
}

// fence tells a former owner of its successor, and reports whether it heard.
func fence(ctx context.Context, c *cluster.Cluster, former string, now *onecabv1.City) bool {
	if c.Check(former) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
	defer cancel()
	_, err := c.At(former).FenceCity(ctx, &onecabv1.FenceCityRequest{CityId: now.GetId(), OwnerRegion: now.GetOwnerRegion(), Epoch: now.GetEpoch()})
	return err == nil
}

func printRisk(p page, res *onecabv1.FailoverCityResponse, to string) {
	city, risk := res.GetBefore(), res.GetRisk()
	if p.line("%s, owned by %s, as %s sees it:", city.GetId(), tenure(city), to); city.GetOwnerRegion() == to {
		p.line("  It is there already.")
		return
	}
	heard, missing := "not since this node started", "all that the owner ever wrote"
	if t := risk.GetOwnerLastHeardTime(); t != nil {
		heard = fmt.Sprintf("%s, %v ago", clock(t), ago(t))
	}
	if t := risk.GetMissingSinceTime(); t != nil {
		missing = fmt.Sprintf("what the owner wrote since %s, the last %v", clock(t), ago(t))
	}
	p.line("  Owner last heard\t%s", heard)
	p.line("  May be missing\t%s", missing)
	p.line("  Known active trips\t%d, and %d bookings still matching", risk.GetActiveTrips(), risk.GetMatchingBookings())
	if risk.GetOwnerReachable() {
		p.line("  The owner is reachable: onecab city move does this with no risk.")
	}
}

func (a *app) recoverRegion() *cobra.Command {
	var req onecabv1.RecoverRegionRequest
	cmd := a.client("recover REGION", "Repair a region whose database was restored from a backup", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if req.Region = args[0]; c.Check(args[0]) != nil {
			return c.Check(args[0])
		}
		if err := a.confirm(ctx, "Give %s new epochs and a new log? It fetches every booking from each peer, and each peer from it.", args[0]); err != nil {
			return err
		}
		res, err := c.At(args[0]).RecoverRegion(ctx, &req)
		if err != nil {
			return err
		}
		a.noteMissing(res.GetUnreachableRegions())
		return a.print(message{res}, func(p page) {
			p.line("%s got %d versions of bookings back.\n\nCITY\tOWNER", args[0], res.GetRecoveredVersions())
			for _, city := range res.GetCities() {
				p.line("%s\t%s", city.GetId(), tenure(city))
			}
		})
	})
	cmd.Flags().BoolVar(&req.SkipUnreachable, "skip-unreachable", false, "go ahead without peers that do not answer; run it again when they do")
	return cmd
}
