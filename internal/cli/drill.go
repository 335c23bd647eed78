package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/lab/drill"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/internal/lab/drill/report"
)

// drillFlags are the choices of a drill.
type drillFlags struct {
	local, allowRealCities bool
	seed                   uint64
	abortBelow             float64
	out                    string
}

func (a *app) drill() *cobra.Command {
	var flags drillFlags
	run := offline("run NAME-or-FILE", "Run a drill; it succeeds only if every promise held", func(cmd *cobra.Command, args []string) error {
		if !cmd.Flags().Changed("seed") {
			flags.seed = rand.Uint64N(1_000_000)
		}
		return a.runDrill(cmd.Context(), args[0], flags)
	})
	run.Flags().BoolVar(&flags.local, "local", false, "run it on a throwaway cluster")
	run.Flags().Uint64Var(&flags.seed, "seed", 0, "the seed `N` of the riders' luck, and of the random drill's faults (default: a new one)")
	run.Flags().BoolVar(&flags.allowRealCities, "allow-real-cities", false, "cut links although real cities depend on them")
	run.Flags().Float64Var(&flags.abortBelow, "abort-below", 95, "abort when fewer than this `PERCENT` of real cities' bookings succeed")
	run.Flags().StringVar(&flags.out, "out", "", "the `DIR` for the history and the reports (default: in the user's cache)")

	check := offline("check HISTORY", "Judge a saved history again", func(_ *cobra.Command, args []string) error {
		h, err := history.Load(args[0])
		if err != nil {
			return err
		}
		return a.reportDrill(h, flags.out)
	})
	check.Flags().StringVar(&flags.out, "out", "", "a `DIR` to write the reports to as well")

	guard := offline("guard", "Clean up after a drill that was killed", func(cmd *cobra.Command, _ []string) error { return drill.Guard(cmd.Context(), a.in) })
	guard.Hidden = true
	return group("drill", "Inject faults under traffic, and judge whether the promises held",
		offline("list", "List the built-in drills", a.listDrills), run, check, guard)
}

// offline makes a command that opens no cluster by itself. It takes as many
// arguments as its use line names.
func offline(use, short string, run func(*cobra.Command, []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " ")), RunE: run}
}

func (a *app) listDrills(*cobra.Command, []string) error {
	var drills []object
	for _, name := range plan.Names() {
		p, err := plan.Load(name, 0)
		if err != nil {
			return err
		}
		drills = append(drills, object{"name": name, "about": p.About, "localOnly": p.LocalOnly()})
	}
	return a.print(object{"drills": drills}, func(p page) {
		p.line("NAME\tRUNS ON\tWHAT HAPPENS")
		for _, d := range drills {
			where := "any cluster"
			if d["localOnly"] == true {
				where = "--local"
			}
			p.line("%s\t%s\t%s", d["name"], where, d["about"])
		}
	})
}

func (a *app) runDrill(ctx context.Context, nameOrFile string, flags drillFlags) error {
	if inRange := flags.abortBelow > 0 && flags.abortBelow <= 100; !inRange {
		return errors.New("--abort-below must be more than 0 and at most 100")
	}
	p, err := plan.Load(nameOrFile, flags.seed)
	if err != nil {
		return err
	}
	d := drill.Drill{Plan: p, Seed: flags.seed, AbortBelow: flags.abortBelow / 100, GuardArgs: []string{"--yes", "drill", "guard"}, Say: a.notef}
	run := a.drillLive
	if flags.local {
		run = a.drillLocal
	}
	h, err := run(ctx, d, flags)
	if h == nil {
		return err
	}
	if flags.out == "" {
		home, homeErr := cluster.Home()
		if homeErr != nil {
			home = os.TempDir()
		}
		flags.out = filepath.Join(home, "drills", h.Began.UTC().Format("20060102-150405-")+h.Run)
	}
	return errors.Join(a.reportDrill(h, flags.out), err)
}

func (a *app) drillLive(ctx context.Context, d drill.Drill, flags drillFlags) (_ *history.History, err error) {
	if d.Cluster, err = cluster.Open(a.clusterFile); err != nil {
		return nil, fmt.Errorf("%w; a drill can also bring its own, with --local", err)
	}
	defer d.Cluster.Close()
	var realCities []string
	if d.Site, realCities, err = drill.Inspect(ctx, d.Cluster); err != nil {
		return nil, err
	}
	if err := a.placeDrill(&d); err != nil {
		return nil, err
	}
	if len(realCities) > 0 {
		if d.Plan.Has(plan.Action.OnLinks) && !flags.allowRealCities {
			return nil, fmt.Errorf("the drill acts on links that real cities depend on (%s); pass --allow-real-cities to run it all the same", list(realCities))
		}
		a.notef("It aborts if fewer than %g%% of the bookings in real cities (%s) succeed.", flags.abortBelow, list(realCities))
	}
	if err := a.confirm(ctx, "Run it on %s?", list(d.Cluster.Names)); err != nil {
		return nil, err
	}
	return d.Run(ctx)
}

func (a *app) drillLocal(ctx context.Context, d drill.Drill, _ drillFlags) (*history.History, error) {
	t, err := topology.Load("")
	if err != nil {
		return nil, err
	}
	d.Site = plan.Site{Owners: map[string]string{}, Local: true}
	for _, r := range t.Regions {
		d.Site.Regions = append(d.Site.Regions, r.Name)
	}
	for _, c := range t.Cities {
		d.Site.Owners[c.ID] = c.Region
	}
	if err := a.placeDrill(&d); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "onecab-drill-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	c, err := devcluster.Start(ctx, devcluster.Options{Dir: dir, Say: a.errOut, DatabaseFaults: d.Plan.Has(plan.Action.OnDatabase)})
	if err != nil {
		return nil, err
	}
	d.Cluster, d.FaultInjector = c.Cluster, c
	h, err := d.Run(ctx)
	return h, errors.Join(err, c.Stop())
}

// placeDrill fits the plan to its site, and shows it.
func (a *app) placeDrill(d *drill.Drill) (err error) {
	if d.Plan, err = d.Plan.Place(d.Site); err != nil {
		return err
	}
	p := d.Plan
	a.notef("The drill %s, with seed %d: %d riders and %d drivers in each test city (%s), for %v or until the heal.",
		plain(p.Name), d.Seed, p.Traffic.Riders, p.Traffic.Drivers, list(d.Site.Cities()), p.Duration)
	for _, step := range p.Timeline {
		a.notef("  at %-5v %s", step.At, p.Describe(step))
	}
	return nil
}

// reportDrill judges a history, and saves the reports if there is a directory for them.
func (a *app) reportDrill(h *history.History, dir string) (err error) {
	r := report.New(h)
	if dir != "" {
		err = r.Save(dir)
	}
	err = errors.Join(err, a.print(r, func(p page) {
		r.Text(func(format string, args ...any) { // a saved history is anybody's text
			for i, arg := range args {
				switch arg.(type) {
				case string, fmt.Stringer:
					args[i] = plain(fmt.Sprint(arg))
				}
			}
			p.line(format, args...)
		})
	}))
	if !r.Passed {
		err = errors.Join(err, fmt.Errorf("the drill's verdict is %s", r.Verdict))
	}
	return err
}
