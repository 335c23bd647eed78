package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Gauges are read together, once for each scrape.
type Gauges struct {
	meter       metric.Meter
	instruments []metric.Observable
	err         error
}

// Gauge is one of them.
type Gauge struct {
	instrument metric.Float64ObservableGauge
	label      string
}

// SetGauge gives a gauge its value for one value of its label, if it has one.
type SetGauge func(g Gauge, labelValue string, value float64)

// Gauges begins a set of gauges.
func (m *Metrics) Gauges() *Gauges { return &Gauges{meter: m.meter} }

// Add adds a gauge with one label, or none if that is empty.
func (gs *Gauges) Add(name, help, label string) Gauge {
	instrument, err := gs.meter.Float64ObservableGauge(name, metric.WithDescription(help))
	gs.instruments, gs.err = append(gs.instruments, instrument), errors.Join(gs.err, err)
	return Gauge{instrument, label}
}

// Register has read called at each scrape. A gauge that it does not set is left out.
func (gs *Gauges) Register(read func(context.Context, SetGauge)) error {
	_, err := gs.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		read(ctx, func(g Gauge, labelValue string, value float64) {
			var labels []attribute.KeyValue
			if g.label != "" {
				labels = append(labels, attribute.String(g.label, labelValue))
			}
			o.ObserveFloat64(g.instrument, value, metric.WithAttributes(labels...))
		})
		return nil
	}, gs.instruments...)
	return errors.Join(gs.err, err)
}
