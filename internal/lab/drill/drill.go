// Package drill runs a plan on a cluster: it makes the traffic, injects the faults,
// puts everything back, and returns the history for package check to judge.
package drill

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/internal/lab/drill/traffic"
)

const (
	sampleEvery = 250 * time.Millisecond
	// waitLimit bounds each wait for the cluster that the plan does not.
	waitLimit = 20 * time.Second
)

// FaultInjector breaks a part of a throwaway cluster, and returns once it has undone that.
type FaultInjector interface {
	KillNode(ctx context.Context, region string, downFor time.Duration) error
	LoseRedis(ctx context.Context, region string, downFor time.Duration) error
	RestartDatabase(ctx context.Context, downFor time.Duration) error
	HangDatabase(ctx context.Context, region string, lasts time.Duration) error
	MakeReadOnly(ctx context.Context, region string, lasts time.Duration) error
	ShiftClock(ctx context.Context, region string, by, lasts time.Duration) error
}

// Drill is a plan, placed on the site of a cluster.
type Drill struct {
	Cluster *cluster.Cluster
	Site    plan.Site
	Plan    plan.Plan
	Seed    uint64
	// FaultInjector is set on a local site.
	FaultInjector FaultInjector
	// AbortBelow is the least share of real cities' bookings that must succeed.
	AbortBelow float64
	// GuardArgs make this program run [Guard]. A local site needs none.
	GuardArgs []string
	Say       func(format string, args ...any)
}

// Inspect returns a running cluster as a site, and its real cities.
func Inspect(ctx context.Context, c *cluster.Cluster) (site plan.Site, realCities []string, err error) {
	site = plan.Site{Regions: c.Names, Owners: map[string]string{}}
	cities, err := c.Cities(ctx)
	for _, city := range cities {
		if city.GetTest() {
			site.Owners[city.GetId()] = city.GetOwnerRegion()
		} else {
			realCities = append(realCities, city.GetId())
		}
	}
	return site, realCities, err
}

// run is a drill under way.
type run struct {
	*history.History
	drill   Drill
	scope   scope
	watch   realCityWatch
	trouble string     // of the latest sample
	moving  sync.Mutex // one move at a time; it guards owner and epoch
	owner   string     // of the plan's city
	epoch   int32      // of the owner, once the drill has moved the city
}

// Run runs the drill. If ctx ends it stops early, but still cleans up. It returns
// a history if there is one to judge, even beside an error.
func (d Drill) Run(ctx context.Context) (_ *history.History, err error) {
	r := &run{drill: d, owner: d.Site.Owners[d.Plan.City], History: &history.History{
		Format: history.Format, Plan: d.Plan, Seed: d.Seed, Run: "drill-" + strings.ToLower(rand.Text()[:8]),
		Regions: d.Site.Regions, Owners: d.Site.Owners, Cards: d.Cluster.Payments != "",
	}}
	if err := retry(ctx, r.checkHealth); err != nil {
		return nil, fmt.Errorf("the cluster is not healthy, so nothing was done: %w", err)
	}
	people, err := traffic.New(ctx, d.Cluster, r.History)
	if err != nil {
		return nil, err
	}
	r.Began = time.Now()
	r.scope = scope{File: d.Cluster.File, Plan: d.Plan, Run: r.Run, Began: r.Began, Owners: r.Owners, cluster: d.Cluster}
	if !d.Site.Local {
		dismiss, failed := r.scope.startGuard(d.GuardArgs)
		if failed != nil {
			return nil, fmt.Errorf("start the guard: %w", failed)
		}
		defer dismiss()
		defer func() { err = errors.Join(err, r.scope.returnCity(context.WithoutCancel(ctx))) }()
	}
	if r.play(ctx, people); d.Site.Local && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.say("Ending the rides that are left, and reading every region's bookings")
	r.collect(context.WithoutCancel(ctx))
	return r.History, nil
}

// play runs the traffic and the timeline, and samples the regions until they have healed.
func (r *run) play(ctx context.Context, people *traffic.Traffic) {
	var riding, stepping sync.WaitGroup
	playing, abort := context.WithCancelCause(ctx)
	defer riding.Wait()
	defer abort(nil)
	riding.Go(func() { people.Run(playing) })
	events := make([]history.Event, len(r.Plan.Timeline))
	for i, step := range r.Plan.Timeline {
		stepping.Go(func() { events[i] = r.perform(playing, step) })
	}
	over, end := context.WithCancel(context.Background())
	go func() {
		stepping.Wait()
		end()
	}()

	for over.Err() == nil {
		r.observe(context.WithoutCancel(ctx), abort)
	}
	for _, e := range events {
		if e.Do != "" {
			r.Events = append(r.Events, e)
		}
	}
	if playing.Err() != nil {
		r.say("Stopping early: %v", context.Cause(playing))
		r.note(r.scope.restoreLinks(context.WithoutCancel(ctx)))
	}
	for latest := (troublePeriod{r.now(), r.now()}); !r.drill.Site.Local || ctx.Err() == nil; {
		if r.observe(context.WithoutCancel(ctx), abort); r.trouble != "" || r.alarmed() {
			latest.extend(r.now())
		}
		if latest.outlasts(r.Plan.Expect.HealWithin, r.now()) {
			r.note(fmt.Errorf("the drill gave up on a cluster that had been in trouble since %s", history.Seconds(latest.began)))
			break
		}
		if latest.over(r.now()) && (r.now() > r.Plan.Duration || playing.Err() != nil) {
			break
		}
	}
	if r.Stopped = r.now(); playing.Err() != nil {
		r.note(fmt.Errorf("the drill stopped early: %w", context.Cause(playing)))
	}
}

func (r *run) now() time.Duration { return time.Since(r.Began) }

func (r *run) say(format string, args ...any) {
	r.drill.Say("%5.1fs  %s", r.now().Seconds(), fmt.Sprintf(format, args...))
}

// note records why the history is incomplete, if it is.
func (r *run) note(problem error) {
	if problem != nil {
		r.Problems = append(r.Problems, problem.Error())
	}
}

// retry repeats an attempt until it succeeds or waitLimit has passed.
func retry(ctx context.Context, attempt func(context.Context) error) error {
	for giveUp := time.Now().Add(waitLimit); ; {
		bounded, cancel := context.WithTimeout(ctx, waitLimit)
		err := attempt(bounded)
		cancel()
		if err == nil || time.Now().After(giveUp) || wake.Sleep(ctx, sampleEvery) != nil {
			return err
		}
	}
}
