// Package telemetry is a node's metrics, traces and logs, on OpenTelemetry.
// No label grows with riders or bookings.
package telemetry

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/attribute"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Metrics are one node's instruments.
type Metrics struct {
	// Handler serves them in Prometheus's format.
	Handler http.Handler

	meter                                           metric.Meter
	books, conflicts, barrierTimeouts, paymentCalls metric.Int64Counter
	matchSeconds                                    metric.Float64Histogram
	bookSeries                                      sync.Map // from [3]string to *series
	indicators                                      indicators
}

// New returns a node's instruments.
func New() (*Metrics, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	m := &Metrics{
		Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		meter:   sdk.NewMeterProvider(sdk.WithReader(exporter)).Meter("onecab"),
	}
	m.indicators.byCity = map[string]*tally{}
	m.matchSeconds, err = m.meter.Float64Histogram("onecab_match_seconds", metric.WithDescription("Time from a booking to its first assignment."),
		metric.WithExplicitBucketBoundaries(0.1, 0.5, 1, 2, 5, 10, 20, 30, 60, 120))
	counter := func(name, help string) metric.Int64Counter {
		c, failed := m.meter.Int64Counter(name, metric.WithDescription(help))
		err = errors.Join(err, failed)
		return c
	}
	m.books = counter("onecab_book_requests", "BookRide calls, by this region's role for the city and by outcome.")
	m.conflicts = counter("onecab_conflicts", "Verdicts of the reconciler, by rule.")
	m.barrierTimeouts = counter("onecab_barrier_timeouts", "Barriers that went ahead without a reachable peer.")
	m.paymentCalls = counter("onecab_payment_steps", "Holds, captures, voids and charges that were attempted, by outcome.")
	for number := range onecabv1.ConflictRule_name {
		if number != 0 { // a series that starts at 0 shows its first increase
			m.conflicts.Add(context.Background(), 0, ruleLabel(onecabv1.ConflictRule(number)))
		}
	}
	return m, err
}

// Conflict counts a verdict.
func (m *Metrics) Conflict(ctx context.Context, rule onecabv1.ConflictRule) {
	m.conflicts.Add(ctx, 1, ruleLabel(rule))
}

func ruleLabel(rule onecabv1.ConflictRule) metric.AddOption {
	return metric.WithAttributes(attribute.String("rule", strings.ToLower(strings.TrimPrefix(rule.String(), "CONFLICT_RULE_"))))
}

// BarrierTimedOut counts a barrier that did not finish with a peer.
func (m *Metrics) BarrierTimedOut(ctx context.Context, peer string) {
	m.barrierTimeouts.Add(ctx, 1, metric.WithAttributes(attribute.String("peer", peer)))
}

// PaymentStep counts one attempt at a step of a payment.
func (m *Metrics) PaymentStep(ctx context.Context, step, outcome string) {
	m.paymentCalls.Add(ctx, 1, metric.WithAttributes(attribute.String("step", step), attribute.String("outcome", outcome)))
}
