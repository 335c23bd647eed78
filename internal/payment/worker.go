package payment

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/onecab/onecab/internal/booking"
	"github.com/onecab/onecab/internal/ledger"
	"github.com/onecab/onecab/internal/payment/provider"
	"github.com/onecab/onecab/internal/store"
	"github.com/onecab/onecab/internal/telemetry"
	"github.com/onecab/onecab/internal/wake"
)

// AlarmFailing is the kind of alarm for a provider that answers no step.
const AlarmFailing = "PAYMENT_PROVIDER_FAILING"

const (
	// stepTimeout leaves time to page through the provider's intents.
	stepTimeout = 30 * time.Second
	// slowestCall is the latency up to which the rate limit can be reached.
	slowestCall   = 2 * time.Second
	maxParallel   = 2048
	lookAgain     = 250 * time.Millisecond
	gather        = 10 * time.Millisecond
	failingStreak = 3
)

// Account is a provider, and the cities that use it. One that is slow holds up
// no other.
type Account struct {
	Name           string
	Provider       provider.Provider
	Serves         func(city string) bool
	CallsPerSecond float64
}

// Worker takes the due steps of one account's payments.
type Worker struct {
	Account
	Store   *store.Store
	Hub     *wake.Hub
	Metrics *telemetry.Metrics

	mu       sync.Mutex
	busy     map[booking.ID]bool // false once its step has ended
	failures int                 // in a row
	cause    error
}

// Lead works until ctx ends.
func (w *Worker) Lead(ctx context.Context) {
	var steps sync.WaitGroup
	defer steps.Wait()
	w.busy = map[booking.ID]bool{}
	parallel := min(max(int(w.CallsPerSecond*slowestCall.Seconds()), 1), maxParallel)
	limiter := rate.NewLimiter(rate.Limit(w.CallsPerSecond), max(int(w.CallsPerSecond/10), 1))
	due := w.Hub.Watch(wake.Payments)
	defer due.Close()

	alarmed := true // by an earlier leader, perhaps
	for wake.Sleep(ctx, gather) == nil {
		alarmed = w.report(ctx, alarmed)
		// No more are read than can start soon, so that a new hold overtakes a backlog.
		ready, err := w.next(ctx, parallel, 2*limiter.Burst())
		for _, b := range ready {
			if limiter.Wait(ctx) != nil {
				return
			}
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

// next marks some due bookings as busy, and returns them.
func (w *Worker) next(ctx context.Context, parallel, most int) ([]*booking.Booking, error) {
	// Ended steps are forgotten only now, or a read that began before one was stored
	// would start it again.
	w.mu.Lock()
	maps.DeleteFunc(w.busy, func(_ booking.ID, running bool) bool { return !running })
	skip := slices.Collect(maps.Keys(w.busy))
	w.mu.Unlock()
	now := time.Now()
	cities := slices.DeleteFunc(w.Store.Tenures().Writable(w.Store.Region(), now), func(city string) bool { return !w.Serves(city) })
	if len(cities) == 0 || len(skip) >= parallel {
		return nil, nil
	}
	due, err := w.Store.PaymentsDue(ctx, cities, now, skip, min(most, parallel-len(skip)))
	w.mu.Lock()
	defer w.mu.Unlock()
	ready := make([]*booking.Booking, len(due))
	for i, e := range due {
		ready[i], w.busy[e.Booking.ID] = e.Booking, true
	}
	return ready, err
}

func (w *Worker) take(ctx context.Context, b *booking.Booking) {
	next, _ := b.NextPayment()
	traced, end := telemetry.Span(telemetry.Resume(ctx, b.Trace), "payment."+string(next))
	calling, cancel := context.WithTimeout(traced, stepTimeout)
	result, failure := Step(calling, w.Provider, b, time.Now())
	cancel()
	end(failure)
	// If this fails the step stays due, for this region or the next owner.
	if err := w.Store.Do(ctx, &ledger.Pay{Asked: b, Result: result}); err != nil {
		_ = wake.Sleep(ctx, lookAgain)
	}

	outcome := "unknown"
	w.mu.Lock()
	defer w.mu.Unlock()
	w.busy[b.ID] = false
	switch {
	case failure == nil:
		w.failures, outcome = 0, strings.ToLower(strings.TrimPrefix(result.GetState().String(), "PAYMENT_STATE_"))
	case !errors.Is(failure, errPending) && ctx.Err() == nil:
		if w.failures, w.cause = w.failures+1, failure; w.failures <= failingStreak {
			slog.WarnContext(traced, "a payment step failed", "booking", b.ID.String(), "step", next, "error", failure)
		}
	}
	w.Metrics.PaymentStep(ctx, string(next), outcome)
	w.Hub.NotifyHere(wake.Payments)
}

// report keeps the account's alarm true, and returns whether it is raised.
func (w *Worker) report(ctx context.Context, raised bool) bool {
	w.mu.Lock()
	failing, cause := w.failures >= failingStreak, w.cause
	w.mu.Unlock()
	switch {
	case failing && !raised:
		message := "card rides wait for it, and get no driver meanwhile; the last failure: " + cause.Error()
		return w.Store.RaiseAlarm(ctx, ledger.Alarm{Kind: AlarmFailing, Subject: w.Name, Message: message}) == nil
	case !failing && raised:
		return w.Store.ClearAlarms(ctx, w.Name, AlarmFailing) != nil
	}
	return raised
}
