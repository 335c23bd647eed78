// Package httpapi serves the gRPC services as HTTP/JSON. The routes are generated
// from proto/http.yaml; this package adds the contract's errors and strictness.
package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/api"
	"github.com/onecab/onecab/internal/telemetry"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// MaxRequestBytes bounds a request, over HTTP and gRPC alike.
const MaxRequestBytes = 1 << 20

// New returns a handler that passes each request to the gRPC server behind conn,
// so that both protocols share one set of checks.
func New(ctx context.Context, conn grpc.ClientConnInterface) (http.Handler, error) {
	conn = refusingEarly{conn}
	mux := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, wholeBody{&runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}}),
		runtime.WithIncomingHeaderMatcher(passHeader),
		runtime.WithOutgoingHeaderMatcher(func(string) (string, bool) { return "", false }),
		runtime.WithForwardResponseOption(openStream),
		runtime.WithErrorHandler(writeError),
		runtime.WithRoutingErrorHandler(writeRoutingError),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithDisablePathLengthFallback(),
		runtime.WithHealthzEndpoint(grpc_health_v1.NewHealthClient(conn)),
		runtime.SetQueryParameterParser(strictQuery{}),
	)
	// The router tries the routes one by one, the last registered first.
	err := errors.Join(
		onecabv1.RegisterAdminServiceHandlerClient(ctx, mux, onecabv1.NewAdminServiceClient(conn)),
		onecabv1.RegisterEventServiceHandlerClient(ctx, mux, onecabv1.NewEventServiceClient(conn)),
		onecabv1.RegisterDriverServiceHandlerClient(ctx, mux, onecabv1.NewDriverServiceClient(conn)),
		onecabv1.RegisterBookingServiceHandlerClient(ctx, mux, onecabv1.NewBookingServiceClient(conn)),
	)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := checkRequest(r); err != nil {
			writeError(r.Context(), mux, &runtime.JSONPb{}, w, r, err)
			return
		}
		r.URL.RawPath = r.URL.EscapedPath() // else the router unescapes an ID with a % twice
		r.Body = http.MaxBytesReader(w, r.Body, MaxRequestBytes)
		mux.ServeHTTP(w, r)
	}), err
}

// openStream sends a stream's status line at once: its first message may be hours away.
func openStream(_ context.Context, w http.ResponseWriter, m proto.Message) error {
	if m != nil {
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	return http.NewResponseController(w).Flush()
}

func passHeader(name string) (string, bool) {
	name = strings.ToLower(name)
	return name, name == api.KeyHeader || slices.Contains(telemetry.TraceHeaders, name)
}
