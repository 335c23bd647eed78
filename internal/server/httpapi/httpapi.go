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

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/server/api"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// New returns a handler that passes each request to the gRPC server behind conn,
// so that both protocols share one set of checks.
func New(ctx context.Context, conn grpc.ClientConnInterface, guard Guard) (http.Handler, error) {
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
		runtime.WithHealthEndpointAt(grpc_health_v1.NewHealthClient(conn), healthPath),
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
		a := &answer{ResponseWriter: w, guard: guard, request: r}
		defer a.end()
		if r.URL.Path != healthPath {
			release, err := guard.check(a)
			defer release()
			if err != nil {
				if r.ContentLength != 0 && r.ProtoMajor == 1 { // or net/http would wait for the body first
					w.Header().Set("Connection", "close")
				}
				refuse(a, r, err)
				return
			}
		}
		r.URL.RawPath = r.URL.EscapedPath() // else the router unescapes an ID with a % twice
		mux.ServeHTTP(a, r)
	}), err
}

func passHeader(name string) (string, bool) {
	name = strings.ToLower(name)
	return name, name == api.KeyHeader || slices.Contains(telemetry.TraceHeaders, name)
}
