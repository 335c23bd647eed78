package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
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
		if len(cities) == 0 {
			a.notef("%s owns no city.", args[0])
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
func (a *app) moveEach(ctx context.Context, cities []*onecabv1.City, needed func(*onecabv1.City) bool, question string,
	do func(context.Context, *onecabv1.City) (move, error),
) error {
	var ids []string
	for _, city := range cities {
		if needed(city) {
			ids = append(ids, city.GetId())
		}
	}
	if len(ids) > 0 {
		if err := a.confirm(ctx, question, list(ids)); err != nil {
			return err
		}
	}
	var (
		moves  = []move{}
		failed error
	)
	for _, city := range cities {
		m, err := newMove(city, city), error(nil)
		if needed(city) {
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
		for i, m := range moves {
			if i == 0 {
				p.line("CITY\tBEFORE\tAFTER\t")
			}
			p.line("%s\t%s\t%s\t%s", m.before.GetId(), tenure(m.before), tenure(m.after), m.note())
		}
	}))
}

func (m move) note() string {
	switch former := m.before.GetOwnerRegion(); {
	case former == m.after.GetOwnerRegion():
		return "it was there already"
	case m.Fenced == nil:
		return ""
	case *m.Fenced:
		return former + " is fenced"
	default:
		return former + " is NOT fenced: if it runs, it serves until a peer tells it"
	}
}

func tenure(city *onecabv1.City) string {
	return fmt.Sprintf("%s (epoch %d)", city.GetOwnerRegion(), city.GetEpoch())
}

func (a *app) handOver(ctx context.Context, c *cluster.Cluster, cities []*onecabv1.City, to string) error {
	elsewhere := func(city *onecabv1.City) bool { return city.GetOwnerRegion() != to }
	question := "Hand %s over to " + to + "? Calls wait for a moment; none fails."
	return a.moveEach(ctx, cities, elsewhere, question, func(ctx context.Context, city *onecabv1.City) (move, error) {
		res, err := c.At(to).MoveCity(ctx, &onecabv1.MoveCityRequest{CityId: city.GetId(), ToRegion: to})
		if errors.Is(err, client.OwnerUnreachable) {
			err = fmt.Errorf("%w\nNothing has changed. If the owner is lost: onecab city failover %s --to %s", err, city.GetId(), to)
		} else if failure, ok := errors.AsType[*client.Error](err); ok && failure.MayHaveTakenEffect {
			err = fmt.Errorf("%w\nThe city may have moved; onecab status shows who owns it", err)
		}
		return newMove(res.GetBefore(), res.GetAfter()), err
	})
}

func (a *app) failOver(ctx context.Context, c *cluster.Cluster, cities []*onecabv1.City, flags failoverFlags) error {
	request := func(ctx context.Context, city *onecabv1.City, dryRun bool) (*onecabv1.FailoverCityResponse, error) {
		return c.At(flags.to).FailoverCity(ctx, &onecabv1.FailoverCityRequest{
			CityId: city.GetId(), ToRegion: flags.to, DryRun: dryRun, KnownOwnerRegion: city.GetOwnerRegion(), KnownEpoch: city.GetEpoch(),
		})
	}
	previews := make([]*onecabv1.FailoverCityResponse, len(cities))
	missedMove := map[*onecabv1.City]bool{} // by the target
	for i, city := range cities {
		var err error
		if previews[i], err = request(ctx, city, true); err != nil {
			return fmt.Errorf("%s cannot take %s: %w", flags.to, city.GetId(), err)
		}
		missedMove[city] = previews[i].GetBefore().GetEpoch() < city.GetEpoch()
	}
	preview := func(p page) {
		for i, city := range cities {
			if printRisk(p, previews[i], flags.to); missedMove[city] {
				p.line("  It has not heard that the city has since passed to %s.", tenure(city))
			}
		}
	}
	if flags.dryRun {
		return a.print(object{"dryRun": true, "moves": messages(previews)}, preview)
	}
	if err := tabulate(a.errOut, preview); err != nil {
		return err
	}
	needed := func(city *onecabv1.City) bool { return city.GetOwnerRegion() != flags.to || missedMove[city] }
	return a.moveEach(ctx, cities, needed, "Take %s to "+flags.to+" by force?", func(ctx context.Context, city *onecabv1.City) (move, error) {
		// A node of 0da7907 ignores the request's known tenure. During an upgrade any call
		// may reach one, so the target is told beforehand as well.
		if missedMove[city] && city.GetOwnerRegion() != flags.to {
			if err := tell(ctx, c, flags.to, city); err != nil {
				return move{}, err
			}
		}
		res, err := request(ctx, city, false)
		if err != nil {
			return move{}, err
		}
		m := newMove(res.GetBefore(), res.GetAfter())
		// The operator may reach a former owner that the target cannot.
		fenced := res.GetFenced() || !flags.noFence && fence(ctx, c, m.before.GetOwnerRegion(), m.after)
		m.Risk, m.Fenced = &message{res.GetRisk()}, &fenced
		return m, nil
	})
}

// tell gives a region news of a city's tenure, which its peers may be unable to.
func tell(ctx context.Context, c *cluster.Cluster, region string, city *onecabv1.City) error {
	_, err := c.At(region).FenceCity(ctx, &onecabv1.FenceCityRequest{CityId: city.GetId(), OwnerRegion: city.GetOwnerRegion(), Epoch: city.GetEpoch()})
	return err
}

// fence tells a former owner of its successor, and reports whether it heard.
func fence(ctx context.Context, c *cluster.Cluster, former string, now *onecabv1.City) bool {
	ctx, cancel := context.WithTimeout(ctx, fenceTimeout)
	defer cancel()
	return c.Check(former) == nil && tell(ctx, c, former, now) == nil
}

func printRisk(p page, res *onecabv1.FailoverCityResponse, to string) {
	city, risk := res.GetBefore(), res.GetRisk()
	if p.line("%s is owned by %s, as %s sees it.", city.GetId(), tenure(city), to); city.GetOwnerRegion() == to {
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
	p.line("  Known active trips\t%d", risk.GetActiveTrips())
	p.line("  Still matching\t%d", risk.GetMatchingBookings())
	if problem := risk.GetOwnerProblem(); problem != "" {
		p.line("  The owner says\t%s", plain(problem))
	}
	switch {
	case risk.GetTargetProblem() != "":
		p.line("  %s is not well itself, so consider another region: %s", to, plain(risk.GetTargetProblem()))
	case risk.GetOwnerReachable():
		p.line("  The owner is reachable, so this has no risk: onecab city move %s --to %s", city.GetId(), to)
	default:
		p.line("  A handover would fail, so it takes: onecab city failover %s --to %s", city.GetId(), to)
	}
}

func (a *app) recoverRegion() *cobra.Command {
	var req onecabv1.RecoverRegionRequest
	cmd := a.client("recover REGION", "Repair a region whose database was restored from a backup", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if req.Region = args[0]; c.Check(args[0]) != nil {
			return c.Check(args[0])
		}
		if err := a.confirm(ctx, "Give %s new epochs and a new log? Every region then fetches every booking from each of the others.", args[0]); err != nil {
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
