package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// HTTP makes the workloads' calls as HTTP/JSON. It is a grpc.ClientConnInterface,
// so that the workloads are written once.
type HTTP struct {
	Client     *http.Client
	URL, Token string
}

// route returns where a request goes, and whether it is sent as a body.
func route(req any) (path string, post bool) {
	step := func(r interface{ GetBookingId() string }, verb string) string {
		return "/v1/bookings/" + r.GetBookingId() + verb
	}
	switch r := req.(type) {
	case *onecabv1.BookRideRequest:
		return "/v1/bookings", true
	case *onecabv1.CancelBookingRequest:
		return step(r, ":cancel"), true
	case *onecabv1.AcceptOfferRequest:
		return step(r, ":accept"), true
	case *onecabv1.ArriveRequest:
		return step(r, ":arrive"), true
	case *onecabv1.StartTripRequest:
		return step(r, ":start"), true
	case *onecabv1.CompleteTripRequest:
		return step(r, ":complete"), true
	case *onecabv1.HeartbeatRequest:
		return "/v1/drivers/" + r.GetDriverId() + ":heartbeat", true
	case *onecabv1.BatchHeartbeatRequest:
		return "/v1/drivers:batchHeartbeat", true
	case *onecabv1.GetBookingRequest:
		return step(r, ""), false
	case *onecabv1.WatchBookingRequest:
		return step(r, ":watch"), false
	case *onecabv1.WatchDriverRequest:
		return "/v1/drivers/" + r.GetDriverId() + ":watch?cityId=" + r.GetCityId(), false
	default:
		return "/no-workload-sends-this", false
	}
}

func (h HTTP) send(ctx context.Context, req any) (io.ReadCloser, error) {
	var (
		path, post = route(req)
		method     = http.MethodGet
		body       []byte
		err        error
	)
	if post {
		method = http.MethodPost
		if body, err = protojson.Marshal(req.(proto.Message)); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, h.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+h.Token)
	res, err := h.Client.Do(request)
	if err != nil {
		return nil, err
	}
	if res.StatusCode == http.StatusOK {
		return res.Body, nil
	}
	var refusal statuspb.Status
	if err := decode(res.Body, &refusal); err != nil || refusal.GetCode() == 0 {
		return nil, errors.New(res.Status)
	}
	return nil, status.ErrorProto(&refusal)
}

func decode(body io.ReadCloser, into any) error {
	data, err := io.ReadAll(body)
	if err := errors.Join(err, body.Close()); err != nil {
		return err
	}
	return protojson.Unmarshal(data, into.(proto.Message))
}

// Invoke implements grpc.ClientConnInterface.
func (h HTTP) Invoke(ctx context.Context, _ string, req, res any, _ ...grpc.CallOption) error {
	body, err := h.send(ctx, req)
	if err != nil {
		return err
	}
	return decode(body, res)
}

// NewStream implements grpc.ClientConnInterface, as far as generated clients use it.
func (h HTTP) NewStream(ctx context.Context, _ *grpc.StreamDesc, _ string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return &httpStream{ctx: ctx, http: h}, nil
}

type httpStream struct {
	grpc.ClientStream
	ctx   context.Context
	http  HTTP
	lines *bufio.Reader
}

func (s *httpStream) SendMsg(req any) error {
	body, err := s.http.send(s.ctx, req)
	if err == nil {
		s.lines = bufio.NewReader(body)
		context.AfterFunc(s.ctx, func() { _ = body.Close() })
	}
	return err
}

func (*httpStream) CloseSend() error { return nil }

func (s *httpStream) RecvMsg(into any) error {
	line, err := s.lines.ReadBytes('\n')
	var chunk struct{ Result, Error json.RawMessage }
	if err = cmp.Or(err, json.Unmarshal(line, &chunk)); err != nil {
		return err
	}
	if chunk.Error != nil {
		return errors.New(string(chunk.Error))
	}
	return protojson.Unmarshal(chunk.Result, into.(proto.Message))
}
