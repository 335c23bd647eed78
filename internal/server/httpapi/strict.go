package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/onecab/onecab/internal/server/api"
	"github.com/onecab/onecab/internal/server/inbound"
	"github.com/onecab/onecab/internal/wire/apierror"
)

// checkRequest refuses what gRPC could not carry. The router would drop such a
// key with only a log line, and fail on such an ID as if the fault were ours.
func checkRequest(r *http.Request) error {
	for _, key := range r.Header.Values(api.KeyHeader) {
		if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
			return apierror.Invalid(apierror.Violation{Field: "idempotencyKey", Problem: "must be printable ASCII"})
		}
	}
	if query, _ := url.QueryUnescape(r.URL.RawQuery); !utf8.ValidString(r.URL.Path + query) {
		return apierror.Invalid(apierror.Violation{Field: "url", Problem: "must be UTF-8"})
	}
	return nil
}

// wholeBody reads a body as one JSON value. The router's own decoder scans it twice,
// and ignores whatever follows the first value.
type wholeBody struct{ *runtime.JSONPb }

func (wholeBody) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(into any) error {
		body, err := io.ReadAll(r)
		if err != nil || len(bytes.TrimSpace(body)) == 0 {
			return err
		}
		if err := checkLists(body); err != nil {
			return err
		}
		return protojson.Unmarshal(body, into.(proto.Message))
	})
}

// checkLists refuses a list that is far too long before it is decoded, when its
// objects would take fifty times the bytes.
func checkLists(body []byte) error {
	if bytes.Count(body, []byte("{")) <= inbound.MaxListed {
		return nil
	}
	var (
		tokens   = json.NewDecoder(bytes.NewReader(body))
		previous json.Token
		list     any = "body"
	)
	for objects := 0; objects <= inbound.MaxListed; {
		token, err := tokens.Token()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case token == json.Delim('['):
			list = previous
		case token == json.Delim('{'):
			objects++
		}
		previous = token
	}
	return fmt.Errorf(`parsing field "%v": it has too many items`, list)
}

// strictQuery refuses unknown parameters: a misspelt filter must not list
// everybody's bookings.
type strictQuery struct{ runtime.DefaultQueryParser }

func (q strictQuery) Parse(m proto.Message, values url.Values, filter *utilities.DoubleArray) error {
	for name := range values {
		if !hasField(m.ProtoReflect().Descriptor(), name) {
			return fmt.Errorf("unknown field %.64q", name)
		}
	}
	return q.DefaultQueryParser.Parse(m, values, filter)
}

func hasField(m protoreflect.MessageDescriptor, path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		if m == nil {
			return false
		}
		field := m.Fields().ByJSONName(name)
		if field == nil {
			field = m.Fields().ByTextName(name)
		}
		if field == nil {
			return false
		}
		m = field.Message()
	}
	return true
}
