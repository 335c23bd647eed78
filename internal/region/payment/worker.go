package payment

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onecab/onecab/internal/base/sched"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/base/wake"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/region/payment/provider"
	"github.com/onecab/onecab/internal/region/storage"
)

// AlarmFailing is the kind of alarm for a provider that answers no step.
const AlarmFailing = "PAYMENT_PROVIDER_FAILING"

const (
	// stepTimeout covers a step's few calls, and their waits for the rate limit.
	stepTimeout = 30 * time.Second
	// slowestCall sizes the number of parallel steps: enough to reach the rate limit while
	// calls take up to this long.
	slowestCall = 2 * time.Second
	maxParallel = 2048
	lookAgain   = 250 * time.Millisecond
	gather      = 10 * time.Millisecond
	// overdue is how long a rider's hold may wait before newer ones go ahead of it. If the
	// oldest always went first, under overload every hold would arrive just as its ride gave
	// up.
	overdue       = 30 * time.Second
	failingStreak = 3
	// throttleTolerance is how long a rate limit may refuse every step before that counts as failing.
	throttleTolerance = 10 * time.Second
)

// Account is a provider, and the bookings that use it. One that is slow holds up
// no other.
type Account struct {
	Name     string
	Provider provider.Provider
	// Bookings says which bookings are the account's.
	Bookings       func(context.Context) ([]storage.CitySpan, error)
	CallsPerSecond float64
}

// Metrics counts the steps that have ended.
type Metrics interface {
	PaymentStep(ctx context.Context, step, outcome string)
}

// Worker takes the due steps of one account's payments.
type Worker struct {
	Account
	DB      storage.Database
	Hub     *wake.Hub
	Metrics Metrics

	mu             sync.Mutex
	busy           map[booking.ID]*attempt
	failures       int // in a row
	cause          error
	throttledSince time.Time // zero after a step succeeds
}

type attempt struct{ urgent, ended bool }

// riderWaits reports whether the next step stands between a rider and an offer.
func riderWaits(b *booking.Booking) bool { return b.State == booking.Matching }

// Lead works until ctx ends.
func (w *Worker) Lead(ctx context.Context) {
	steps := sched.NewGroup(w.Hub.Scheduler())
	defer steps.Wait()
	w.busy = map[booking.ID]*attempt{}
	due := w.Hub.Watch(wake.Payments)
	defer due.Close()
	spans, err := w.Bookings(ctx)
	for ; err != nil; spans, err = w.Bookings(ctx) {
		if sched.Sleep(ctx, w.Hub.Scheduler(), time.Second) != nil {
			return
		}
		slog.Warn("could not read which cities a provider serves", "error", err)
	}

	alarmed := true // an earlier lease holder may have left the alarm raised
	for sched.Sleep(ctx, w.Hub.Scheduler(), gather) == nil {
		alarmed = w.report(ctx, alarmed)
		ready, err := w.next(ctx, spans)
		for _, b := range ready {
			steps.Go(func() { w.take(ctx, b) })
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not read the due payments", "error", err)
		}
		if len(ready) == 0 {
			_ = due.Wait(ctx, lookAgain)
		}
	}
}

// next marks some due bookings as busy, and returns them. Waiting riders' steps and the others
// have separate limits, so that a backlog of one kind never delays the other.
func (w *Worker) next(ctx context.Context, spans []storage.CitySpan) ([]*booking.Booking, error) {
	now := w.DB.Ledger.Now()
	parallel := int(min(max(w.CallsPerSecond*slowestCall.Seconds(), 1), maxParallel))
	want := storage.DuePayments{By: now, Overdue: now.Add(-overdue), Waiting: parallel, Others: parallel}
	// Ended steps are forgotten only now, or a read that began before one was stored
	// would start it again.
	w.mu.Lock()
	maps.DeleteFunc(w.busy, func(_ booking.ID, a *attempt) bool { return a.ended })
	for id, a := range w.busy {
		if want.Skip = append(want.Skip, id); a.urgent {
			want.Waiting--
		} else {
			want.Others--
		}
	}
	w.mu.Unlock()
	writable := w.DB.Ledger.Tenures().Writable(w.DB.Ledger.Region(), now)
	want.Spans = slices.DeleteFunc(slices.Clone(spans), func(s storage.CitySpan) bool { return !slices.Contains(writable, s.City) })
	if len(want.Spans) == 0 || want.Waiting+want.Others == 0 {
		return nil, nil
	}
	due, err := w.DB.Queues.PaymentsDue(ctx, want)
	w.mu.Lock()
	defer w.mu.Unlock()
	ready := make([]*booking.Booking, len(due))
	for i, e := range due {
		ready[i], w.busy[e.Booking.ID] = e.Booking, &attempt{urgent: riderWaits(e.Booking)}
	}
	return ready, err
}

func (w *Worker) take(ctx context.Context, b *booking.Booking) {
	next, _ := b.NextPayment()
	traced, end := telemetry.Span(telemetry.Resume(ctx, b.Trace), "payment."+string(next))
	calling, cancel := w.Hub.Scheduler().WithTimeout(traced, stepTimeout)
	if riderWaits(b) {
		calling = provider.Urgent(calling)
	}
	result, failure := Step(calling, w.Provider, b, w.DB.Ledger.Now())
	cancel()
	end(failure)
	throttled, searching := errors.Is(failure, provider.ErrThrottled), errors.Is(failure, provider.ErrUnfinished)
	// A step that is not recorded stays due, for this region or the next owner, and so keeps
	// its place in line. The provider's client paces its calls, so such a step needs no other
	// back-off.
	keepsPlace := searching || throttled && riderWaits(b)
	if !keepsPlace && w.DB.Ledger.Commit(ctx, &ledger.Pay{Asked: b, Result: result}) != nil {
		_ = sched.Sleep(ctx, w.Hub.Scheduler(), lookAgain)
	}

	outcome := "unknown"
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy[b.ID].ended = true
	if throttled {
		outcome, w.throttledSince = "throttled", cmp.Or(w.throttledSince, w.Hub.Scheduler().Now())
	}
	switch {
	case failure == nil:
		w.failures, w.throttledSince = 0, time.Time{}
		outcome = strings.ToLower(strings.TrimPrefix(result.GetState().String(), "PAYMENT_STATE_"))
	case searching, errors.Is(failure, errPending), ctx.Err() != nil, throttled && sched.Since(w.Hub.Scheduler(), w.throttledSince) < throttleTolerance:
	default:
		if w.failures, w.cause = w.failures+1, failure; w.failures <= failingStreak {
			slog.WarnContext(traced, "a payment step failed", "booking", b.ID.String(), "step", next, "error", failure)
		}
	}
	w.Metrics.PaymentStep(ctx, string(next), outcome)
	w.Hub.NotifyHere(wake.Payments)
}

// report raises or clears the account's alarm as needed, and returns whether it is raised.
func (w *Worker) report(ctx context.Context, raised bool) bool {
	w.mu.Lock()
	failing, cause := w.failures >= failingStreak, w.cause
	w.mu.Unlock()
	switch {
	case failing && !raised:
		message := "card rides wait for it, and get no driver meanwhile; the last failure: " + cause.Error()
		return w.DB.Alarms.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmFailing, Subject: w.Name, Message: message}) == nil
	case !failing && raised:
		return w.DB.Alarms.ClearAlarms(ctx, w.Name, AlarmFailing) != nil
	}
	return raised
}
