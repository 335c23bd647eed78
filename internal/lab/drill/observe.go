package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/lab/drill/history"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

type statuses = map[string]*onecabv1.GetStatusResponse

func (r *run) checkHealth(ctx context.Context) error {
	answers, _, err := r.drill.Cluster.Status(ctx)
	if err != nil {
		return err
	}
	for region, status := range answers {
		for _, l := range status.GetLinks() {
			if l.GetCutEndTime() != nil {
				return fmt.Errorf("the link between %s and %s has a fault already", region, l.GetPeer())
			}
		}
	}
	if trouble := r.sample(answers).Trouble(r.Regions); trouble != "" {
		return errors.New(trouble)
	}
	return nil
}

// observe takes the next sample, and aborts if real cities suffer.
func (r *run) observe(ctx context.Context, abort func(error)) {
	_ = wake.Sleep(ctx, sampleEvery)
	answers, _, _ := r.drill.Cluster.Status(ctx) // the sample shows who did not answer
	s := r.sample(answers)
	r.Samples, r.trouble = append(r.Samples, s), s.TroubleAfter(r.trouble, r.Regions)
	if rate := r.watch.successRate(answers); rate < r.drill.AbortBelow {
		abort(fmt.Errorf("only %.0f%% of the latest bookings in real cities succeeded, below the threshold of %.4g%%", 100*rate, 100*r.drill.AbortBelow))
	}
}

// alarmed reports whether an alarm that the plan names is still up.
func (r *run) alarmed() bool {
	return slices.ContainsFunc(r.Plan.Timeline, r.Samples[len(r.Samples)-1].Alarmed)
}

func (r *run) sample(answers statuses) history.Sample {
	s := history.Sample{At: r.now(), Regions: map[string]history.Status{}}
	for region, answer := range answers {
		status := history.Status{Unjudged: int(answer.GetUnjudgedBookings()), CountsUnknown: answer.GetCountsUnknown(), Owners: map[string]string{}}
		for _, alarm := range answer.GetAlarms() {
			if !slices.Contains(status.Alarms, alarm.GetKind()) {
				status.Alarms = append(status.Alarms, alarm.GetKind())
			}
		}
		for _, l := range answer.GetLinks() {
			if status.Lag = max(status.Lag, time.Duration(l.GetLagSeconds()*float64(time.Second))); !l.GetReachable() {
				status.Unreachable = append(status.Unreachable, l.GetPeer())
			}
		}
		for _, city := range answer.GetCities() {
			if city.GetTest() {
				status.Owners[city.GetId()] = city.GetOwnerRegion()
			}
		}
		for _, c := range answer.GetBookCalls() {
			if status.Owners[c.GetCityId()] != "" {
				status.OwnerCalls += int(c.GetOwnerCalls())
				status.OwnerFailures += int(c.GetOwnerFailures())
			}
		}
		s.Regions[region] = status
	}
	return s
}

// enoughCalls is how many of the latest calls a success rate is taken over. While
// there are fewer, the missing ones count as successes.
const enoughCalls = 40

// realCityWatch follows the BookRide calls of real cities through the regions' counters.
type realCityWatch struct {
	totals map[string]tally // by region
	recent []tally          // a sample each
}

type tally struct{ calls, failures float64 }

func (w *realCityWatch) successRate(answers statuses) float64 {
	if w.totals == nil {
		w.totals = map[string]tally{}
	}
	var fresh tally
	for region, answer := range answers {
		total := realCalls(answer)
		// Counters that went back are those of a new node.
		if before, known := w.totals[region]; known && total.calls >= before.calls && total.failures >= before.failures {
			fresh = tally{fresh.calls + total.calls - before.calls, fresh.failures + total.failures - before.failures}
		}
		w.totals[region] = total
	}
	w.recent = append(w.recent, fresh)
	var latest tally
	for _, t := range slices.Backward(w.recent) {
		if latest = (tally{latest.calls + t.calls, latest.failures + t.failures}); latest.calls >= enoughCalls {
			break
		}
	}
	return 1 - latest.failures/max(latest.calls, enoughCalls)
}

// realCalls counts each call once: where it was served, or else where it was turned away.
func realCalls(status *onecabv1.GetStatusResponse) (total tally) {
	for _, c := range status.GetBookCalls() {
		if slices.ContainsFunc(status.GetCities(), func(city *onecabv1.City) bool { return city.GetId() == c.GetCityId() && !city.GetTest() }) {
			total.calls += c.GetOwnerCalls() + c.GetSecondaryRejects()
			total.failures += c.GetOwnerFailures() + c.GetSecondaryRejects()
		}
	}
	return total
}
