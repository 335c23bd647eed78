package gateway

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/base/share"
	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/core/booking"
	"github.com/onecab/onecab/internal/core/ledger"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/wire/apierror"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const envelopeHeader = "onecab-forward-bin"

// outcome is how a forward ended.
type outcome int

const (
	answered    outcome = iota
	refused             // the owner answered with an error
	misdirected         // the region no longer owns the city, and said who does
	unsent              // nothing reached the owner
	lost                // it was sent, and no answer came
)

func (g *Gateway) forward(ctx context.Context, t ledger.Tenure, req, res proto.Message) (outcome, error) {
	conn := g.mesh.Peer(t.Owner).Conn()
	if conn == nil {
		return unsent, nil
	}
	if err := g.formats.Require(featureOf(req), t.Owner); err != nil {
		return refused, err
	}
	method, _ := grpc.Method(ctx)
	ctx, end := telemetry.Span(ctx, "forward", attribute.String("onecab.owner", t.Owner))
	var reached grpcpeer.Peer // filled in only if the call was given to a connection
	err := conn.Invoke(g.wrap(ctx, t), method, req, res, grpc.Peer(&reached))
	if end(err); err != nil && reached.Addr == nil {
		return unsent, err
	}
	return g.outcomeOf(ctx, err), err
}

// featureOf returns what a request needs of the region that serves it.
func featureOf(req proto.Message) release.Feature {
	if cancel, ok := req.(*onecabv1.CancelBookingRequest); ok && (cancel.GetDriverId() != "" || cancel.GetIfRevision() != 0) {
		return release.ConditionalCancel
	}
	return release.Feature{}
}

func (g *Gateway) outcomeOf(ctx context.Context, err error) outcome {
	switch reason, details := apierror.Read(err); {
	case err == nil:
		return answered
	case reason == apierror.NotOwner:
		epoch, _ := strconv.ParseInt(details["epoch"], 10, 32)
		// If this fails, the next ping brings the same news.
		_ = g.mesh.Learn(ctx, ledger.Tenure{
			City: details["city"], Epoch: booking.Epoch(epoch), Owner: details[apierror.OwnerRegion], TakenFrom: details["takenFrom"],
		})
		return misdirected
	case reason == apierror.Unauthenticated: // our token, not the caller's
		return unsent
	case reason != "":
		return refused
	default:
		return lost
	}
}

func notOwner(t ledger.Tenure) error {
	return apierror.New(apierror.NotOwner, (&ledger.NotOwnerError{Tenure: t}).Error(),
		"city", t.City, "epoch", strconv.Itoa(int(t.Epoch)), apierror.OwnerRegion, t.Owner, "takenFrom", t.TakenFrom)
}

// wrap attaches what the owner needs to know of a forwarded call.
func (g *Gateway) wrap(ctx context.Context, t ledger.Tenure) context.Context {
	caller := auth.Caller(ctx)
	envelope := &peerv1.Envelope{Subject: caller.Subject, Role: string(caller.Role), Tenure: t.Wire()}
	if deadline, ok := ctx.Deadline(); ok {
		envelope.Deadline = g.own.Now().Add(time.Until(deadline) + g.mesh.Peer(t.Owner).ClockAhead()).UnixMicro()
	}
	data, _ := proto.Marshal(envelope) // its strings came out of valid JSON and protobuf
	md := metadata.MD{envelopeHeader: {string(data)}, share.Header: {strconv.FormatUint(uint64(share.Of(ctx)), 10)}}
	for _, name := range telemetry.TraceHeaders { // as they came, unless this node has a span of its own
		md.Set(name, metadata.ValueFromIncomingContext(ctx, name)...)
	}
	for name, value := range telemetry.Headers(ctx) {
		md.Set(name, value)
	}
	return metadata.NewOutgoingContext(ctx, md)
}

type forwardedKey struct{}

// Forwarded reports whether a call came from another region, and so goes no further.
func Forwarded(ctx context.Context) bool { return ctx.Value(forwardedKey{}) != nil }

// Unwrap turns a peer's call into its caller's: it returns the context with that
// caller's identity, after learning the tenure that the peer routed by.
func (g *Gateway) Unwrap(ctx context.Context) (context.Context, error) {
	var envelope peerv1.Envelope
	header := metadata.ValueFromIncomingContext(ctx, envelopeHeader)
	if len(header) == 0 || proto.Unmarshal([]byte(header[0]), &envelope) != nil {
		return ctx, apierror.New(apierror.PermissionDenied, "a peer may call the API only on a caller's behalf")
	}
	// gRPC's own timeout restarts on arrival, and a forward can sit in a socket
	// buffer for a whole partition.
	if deadline := envelope.GetDeadline(); deadline != 0 && g.own.Now().UnixMicro() > deadline {
		return ctx, apierror.New(apierror.Unavailable, "the call reached its owner after its deadline")
	}
	caller := auth.Identity{Subject: envelope.GetSubject(), Role: auth.Role(envelope.GetRole()), Expires: auth.Caller(ctx).Expires}
	ctx = context.WithValue(auth.WithIdentity(ctx, caller), forwardedKey{}, true)
	return ctx, g.mesh.Learn(ctx, ledger.TenureFromWire(envelope.GetTenure()))
}
