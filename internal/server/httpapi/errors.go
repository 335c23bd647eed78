package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/onecab/onecab/internal/wire/apierror"
)

// The decoders report only in text. These are the ways in which they name a field.
var namedField = regexp.MustCompile(`(?:unknown|duplicate|parsing) field "([^"]*)"|invalid value for \w+ field (\w+)`)

func writeError(_ context.Context, _ *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, err error) {
	if st := status.Convert(err); apierror.ReasonOf(err) == "" && st.Code() == codes.InvalidArgument {
		err = undecodable(st.Message())
	}
	reason, details := apierror.Read(err)
	code := cmp.Or(reason.HTTPStatus(), runtime.HTTPStatusFromCode(status.Code(err)))
	if wait := reason.RetryAfter(); details[apierror.Redirect] != "" {
		code = http.StatusTemporaryRedirect
		w.Header().Set("Location", strings.TrimSuffix(details[apierror.OwnerHTTPAddress], "/")+r.URL.RequestURI())
	} else if wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	if reason == apierror.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeStatus(m, w, code, err)
}

// refuse answers with an error from outside the router.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	writeError(r.Context(), nil, &runtime.JSONPb{}, w, r, err)
}

func undecodable(message string) error {
	field := "body"
	if match := namedField.FindStringSubmatch(message); match != nil {
		field = cmp.Or(match[1], match[2], field)
	}
	return apierror.Invalid(apierror.Violation{Field: fmt.Sprintf("%.64s", field), Problem: fmt.Sprintf("cannot be read: %.200s", message)})
}

func writeRoutingError(_ context.Context, _ *runtime.ServeMux, m runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
	writeStatus(m, w, code, apierror.New(apierror.NotFound, fmt.Sprintf("the API has no %s %.200s", r.Method, r.URL.EscapedPath())))
}

func writeStatus(m runtime.Marshaler, w http.ResponseWriter, code int, err error) {
	body, _ := m.Marshal(status.Convert(err).Proto()) // its text is valid UTF-8, and its details are linked in
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(body)
}

// refusingEarly makes a stream that is refused outright fail as any other call
// does. The router would wrap that error as if the stream had begun.
type refusingEarly struct{ grpc.ClientConnInterface }

func (c refusingEarly) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := c.ClientConnInterface.NewStream(ctx, desc, method, options...)
	return refusableStream{stream}, err
}

type refusableStream struct{ grpc.ClientStream }

func (s refusableStream) Header() (metadata.MD, error) {
	header, err := s.ClientStream.Header()
	if header == nil && err == nil { // it ended before it began
		err = s.RecvMsg(&emptypb.Empty{})
	}
	return header, err
}
