package drill

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/internal/lab/drill/plan"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

// probeTimeout is how long a call across a cut link must go unanswered.
const probeTimeout = time.Second

// perform waits for a step's time, and returns once the step is over. The event
// is empty if ctx ended before it began.
func (r *run) perform(ctx context.Context, step plan.Step) (e history.Event) {
	if wake.Sleep(ctx, step.At-r.now()) != nil {
		return e
	}
	r.say("%s", r.Plan.Describe(step))
	e = history.Event{Step: step, Start: r.now()}
	var err error
	switch step.Do {
	case plan.Move, plan.Failover:
		e.Former, e.Evidence, err = r.move(ctx, step)
	case plan.KillNode:
		e.Evidence, err = "the node died, and a new one answers", r.drill.FaultInjector.KillNode(ctx, step.Region, step.For)
	case plan.LoseRedis:
		e.Evidence, err = "the server died, and an empty one is ready", r.drill.FaultInjector.LoseRedis(ctx, step.Region, step.For)
	case plan.RestartDatabase:
		e.Evidence, err = "the server died, and has recovered", r.drill.FaultInjector.RestartDatabase(ctx, step.For)
	case plan.HangDatabase:
		e.Evidence, err = "its connections are frozen for good, and new ones work", r.drill.FaultInjector.HangDatabase(ctx, step.Region, step.For)
	case plan.ReadOnlyDatabase:
		e.Evidence, err = "its sessions ended, and those that followed were read-only", r.drill.FaultInjector.MakeReadOnly(ctx, step.Region, step.For)
	case plan.WrongClock:
		e.Evidence, err = "the clock stepped ahead, and back", r.drill.FaultInjector.ShiftClock(ctx, step.Region, step.By, step.For)
	default:
		e.Evidence, err = r.breakLinks(ctx, step)
	}
	if e.End, e.TookHold = r.now(), err == nil; err != nil {
		e.Evidence = err.Error()
	}
	return e
}

func (r *run) move(ctx context.Context, step plan.Step) (former, evidence string, err error) {
	r.moving.Lock()
	defer r.moving.Unlock()
	var (
		api, city = r.drill.Cluster.At(step.To), r.Plan.City
		res       interface{ GetAfter() *onecabv1.City }
	)
	err = retry(ctx, func(ctx context.Context) (err error) {
		if step.Do == plan.Move {
			res, err = api.MoveCity(ctx, &onecabv1.MoveCityRequest{CityId: city, ToRegion: step.To})
		} else {
			res, err = api.FailoverCity(ctx, &onecabv1.FailoverCityRequest{CityId: city, ToRegion: step.To, KnownOwnerRegion: r.owner, KnownEpoch: r.epoch})
		}
		return err
	})
	if former = r.owner; err == nil {
		r.owner, r.epoch = step.To, res.GetAfter().GetEpoch()
	}
	return former, fmt.Sprintf("%s owns %s at epoch %d", res.GetAfter().GetOwnerRegion(), city, res.GetAfter().GetEpoch()), err
}

// breakLinks leaves it to the regions to end the fault, and waits until they have.
func (r *run) breakLinks(ctx context.Context, step plan.Step) (evidence string, err error) {
	links := step.Links(r.Regions)
	proofs := make([]string, len(links))
	var group errgroup.Group
	for i, link := range links {
		group.Go(func() error {
			cut := cluster.Cut{From: link[0], To: link[1], For: step.For, OneWay: step.Do == plan.CutOneWay, Delay: step.By}
			// An aborted drill restores its links. A cut must not arrive after that, so it is not
			// cancelled.
			_, err := r.drill.Cluster.Tell(context.WithoutCancel(ctx), cut)
			if err != nil {
				return err
			}
			lasting, cancel := context.WithTimeout(ctx, cut.For)
			defer cancel()
			for proofs[i], err = r.probe(lasting, cut); err != nil && wake.Sleep(lasting, sampleEvery) == nil; {
				proofs[i], err = r.probe(lasting, cut)
			}
			<-lasting.Done()
			return err
		})
	}
	err = group.Wait()
	return strings.Join(proofs, "; "), err
}

// probe makes a call across a link, and fails unless the fault shows in it.
func (r *run) probe(ctx context.Context, cut cluster.Cut) (proof string, err error) {
	ctx, cancel := context.WithTimeout(ctx, cut.Delay+probeTimeout)
	defer cancel()
	began := time.Now()
	_, err = r.drill.Cluster.At(cut.From).GetStatus(ctx, &onecabv1.GetStatusRequest{Region: cut.To})
	switch took := time.Since(began); {
	case errors.Is(err, client.OwnerUnreachable):
		return fmt.Sprintf("%s could not reach %s", cut.From, cut.To), nil
	case err == nil && cut.Delay > 0 && took >= cut.Delay:
		return fmt.Sprintf("a call from %s to %s took %d ms", cut.From, cut.To, took.Milliseconds()), nil
	}
	return "", fmt.Errorf("no call from %s to %s showed the fault", cut.From, cut.To)
}
