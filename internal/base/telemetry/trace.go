package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/onecab/onecab/internal/base/release"
)

// TraceHeaders are those of W3C Trace Context.
var TraceHeaders = propagation.TraceContext{}.Fields()

const maxBatchSetting = 1_000_000

var tracer = otel.Tracer("onecab")

// Tracing reports whether the environment asks for traces, by naming where they go.
func Tracing() bool {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT")) != "" &&
		os.Getenv("OTEL_TRACES_EXPORTER") != "none" && !strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true")
}

// ExportTraces sends the process's spans over OTLP, as the standard OTEL_*
// variables say. A malformed one is logged and passed over, as their specification
// asks: it costs traces at most. Call flush before the process ends.
func ExportTraces(ctx context.Context, region string) (flush func(context.Context) error, err error) {
	otel.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("tracing failed", "error", err) }))
	// The SDK panics or spins on these.
	for _, name := range []string{"OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "OTEL_BSP_SCHEDULE_DELAY"} {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil && (n <= 0 || n > maxBatchSetting) {
			otel.Handle(fmt.Errorf("%s must be 1 to %d, and is ignored", name, maxBatchSetting))
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	client := otlptracehttp.NewClient()
	if cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc" {
		client = otlptracegrpc.NewClient()
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		otel.Handle(err)
		return func(context.Context) error { return nil }, nil
	}
	service, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "onecab"), attribute.String("service.version", release.Version()), attribute.String("cloud.region", region),
	), resource.WithFromEnv())
	if err != nil { // service has the attributes that could be read
		otel.Handle(err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	otel.SetTracerProvider(provider)
	otel.SetTextMapPropagator(propagation.TraceContext{})
	return provider.Shutdown, nil
}

// Span begins a span within a sampled trace, and otherwise costs nothing. Call end
// with how the work went.
func Span(ctx context.Context, name string, attributes ...attribute.KeyValue) (_ context.Context, end func(error)) {
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return ctx, func(error) {}
	}
	ctx, span := tracer.Start(ctx, name, trace.WithAttributes(attributes...))
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

// Headers returns ctx's span as trace headers; none if it has no span.
func Headers(ctx context.Context) map[string]string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier
}

// Parent returns ctx's span in a form that a booking can keep, so that the work
// which follows the call joins its trace. It is empty unless the span is sampled.
func Parent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return ""
	}
	return Headers(ctx)["traceparent"]
}

// Resume is the inverse of Parent.
func Resume(ctx context.Context, parent string) context.Context {
	if parent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent})
}

// NewLogger returns a logger of JSON lines that carry their context's trace ID.
func NewLogger(w io.Writer, region string) *slog.Logger {
	return slog.New(withTraceID{slog.NewJSONHandler(w, nil).WithAttrs([]slog.Attr{slog.String("region", region)})})
}

type withTraceID struct{ slog.Handler }

func (h withTraceID) Handle(ctx context.Context, r slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.HasTraceID() {
		r.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, r)
}
