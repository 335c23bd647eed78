package production_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/onecab/onecab/internal/config"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/internal/trust/auth"
	"github.com/onecab/onecab/internal/trust/keyring"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

const (
	reads    = "GetBooking ListBookings GetBookingHistory WatchBooking ListCities ResolveCity CancelBooking "
	rides    = "BookRide Heartbeat BatchHeartbeat GoOffline WatchDriver AcceptOffer DeclineOffer Arrive StartTrip CompleteTrip UnassignDriver WatchEvents "
	oversees = "GetStatus GetCityMap ListConflicts ListReceipts ListReviews "
	operates = "CutLink RestoreLink MoveCity FailoverCity FenceCity RecoverRegion CloseConflict CloseReview "
)

// permitted restates the policy, so that opening a method takes a change in two places.
var permitted = map[auth.Role][]string{
	auth.Backend: strings.Fields(reads + rides),
	auth.Support: strings.Fields(reads + oversees),
	auth.Admin:   strings.Fields(reads + rides + oversees + operates),
	auth.Peer:    strings.Fields("Ping Follow Barrier Fetch PrepareHandover ReportMoves"),
}

// methods returns every method that a package of the protocol defines.
func methods(pkg protoreflect.FullName) (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage(pkg, func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			list := file.Services().Get(i).Methods()
			for j := range list.Len() {
				all = append(all, list.Get(j))
			}
		}
		return true
	})
	return all
}

func (n *node) dial(address string, transport credentials.TransportCredentials) *grpc.ClientConn {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(transport)))(n.t)
	n.t.Cleanup(func() { assert.NoError(n.t, conn.Close()) })
	return conn
}

func (n *node) dialAsPeer(certificates ...tls.Certificate) *grpc.ClientConn {
	return n.dial(n.at.Peer, credentials.NewTLS(n.trust(certificates...)))
}

func bearing(t testing.TB, token string) context.Context {
	if token == "" {
		return tc.Context(t)
	}
	return metadata.AppendToOutgoingContext(tc.Context(t), "authorization", "Bearer "+token)
}

// knock calls a method and returns how that ends. A stream gets no request, so one
// that is let in ends as well.
func knock(ctx context.Context, conn *grpc.ClientConn, m protoreflect.MethodDescriptor) codes.Code {
	name := fmt.Sprintf("/%s/%s", m.Parent().FullName(), m.Name())
	if !m.IsStreamingServer() {
		return status.Code(conn.Invoke(ctx, name, &emptypb.Empty{}, &emptypb.Empty{}))
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, name)
	if err == nil {
		_ = stream.CloseSend() // RecvMsg has the error
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	return status.Code(err)
}

func ping(t testing.TB, conn *grpc.ClientConn, token string) codes.Code {
	_, err := peerv1.NewPeerServiceClient(conn).Ping(bearing(t, token), &peerv1.PingRequest{})
	return status.Code(err)
}

func TestAccess(t *testing.T) {
	t.Parallel()
	d, stranger := deploy(t, "a", "b"), deploy(t, "a", "b")
	n := d.serve("a").awaitReady()
	public, peers := n.dial(n.at.GRPC, credentials.NewTLS(d.trust())), n.dialAsPeer(d.certificate("b"))
	api, peerAPI := methods("onecab.v1"), methods("onecab.peer.v1")
	require.Len(t, api, len(permitted[auth.Admin]))
	require.Len(t, peerAPI, len(permitted[auth.Peer]))
	token := func(role auth.Role) string { return d.token(role, "b", time.Hour) }

	t.Run("each role opens its methods and no others", func(t *testing.T) {
		for role, open := range permitted {
			ctx := bearing(t, token(role))
			for conn, served := range map[*grpc.ClientConn][]protoreflect.MethodDescriptor{public: api, peers: peerAPI} {
				for _, m := range served {
					code := knock(ctx, conn, m)
					assert.NotEqual(t, codes.Unauthenticated, code)
					assert.Equal(t, slices.Contains(open, string(m.Name())), code != codes.PermissionDenied, "%s calls %s: %s", role, m.Name(), code)
				}
			}
			for _, m := range api {
				assert.Equal(t, codes.PermissionDenied, knock(ctx, peers, m), "%s calls %s on the peer port", role, m.Name())
			}
		}
		for path, role := range map[string]auth.Role{"/v1/admin/status": auth.Backend, "/v1/events:watch": auth.Support, "/v1/cities": auth.Peer} {
			status, _ := n.get(t, "https://"+n.at.HTTP+path, token(role))
			assert.Equal(t, http.StatusForbidden, status, path)
		}
	})

	t.Run("a bad token opens nothing", func(t *testing.T) {
		for name, bad := range map[string]func(auth.Role) string{
			"none":    func(auth.Role) string { return "" },
			"garbage": func(auth.Role) string { return "a.b.c" },
			"expired": func(role auth.Role) string { return d.token(role, "b", -time.Second) },
			"forged":  func(role auth.Role) string { return stranger.token(role, "b", time.Hour) },
			"altered": func(role auth.Role) string {
				claims, signature := strings.Split(token(role), "."), strings.Split(token(auth.Support), ".")
				return strings.Join(append(claims[:2], signature[2]), ".")
			},
		} {
			for _, m := range api {
				assert.Equal(t, codes.Unauthenticated, knock(bearing(t, bad(auth.Admin)), public, m), "%s: %s", name, m.Name())
			}
			for _, m := range slices.Concat(peerAPI, api) {
				assert.Equal(t, codes.Unauthenticated, knock(bearing(t, bad(auth.Peer)), peers, m), "%s: %s on the peer port", name, m.Name())
			}
			for _, path := range []string{"/v1/cities", "/v1/admin/status", "/v1/events:watch"} {
				status, _ := n.get(t, "https://"+n.at.HTTP+path, bad(auth.Admin))
				assert.Equal(t, http.StatusUnauthorized, status, "%s: %s", name, path)
			}
		}
	})

	t.Run("a peer needs its own certificate from the deployment's authority", func(t *testing.T) {
		assert.Equal(t, codes.OK, ping(t, peers, token(auth.Peer)))
		assert.Equal(t, codes.Unauthenticated, ping(t, n.dialAsPeer(d.certificate("a")), token(auth.Peer)))
		assert.Equal(t, codes.Unavailable, ping(t, n.dialAsPeer(stranger.certificate("b")), token(auth.Peer)))
		assert.Equal(t, codes.Unavailable, ping(t, n.dialAsPeer(), token(auth.Peer)))
	})

	t.Run("plain text is refused", func(t *testing.T) {
		assert.Equal(t, codes.Unavailable, ping(t, n.dial(n.at.Peer, insecure.NewCredentials()), token(auth.Peer)))
		assert.Equal(t, codes.Unavailable, knock(bearing(t, token(auth.Admin)), n.dial(n.at.GRPC, insecure.NewCredentials()), api[0]))
		status, _ := n.get(t, "http://"+n.at.HTTP+"/v1/cities", token(auth.Admin))
		assert.Equal(t, http.StatusBadRequest, status)
	})

	t.Run("health needs no token, and profiles are off the public port", func(t *testing.T) {
		health := must(grpc_health_v1.NewHealthClient(public).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{}))(t)
		assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, health.GetStatus())
		for url, want := range map[string]int{
			"https://" + n.at.HTTP + "/v1/cities":          http.StatusOK,
			"https://" + n.at.HTTP + "/debug/pprof/heap":   http.StatusNotFound,
			"http://" + n.at.Metrics + "/debug/pprof/heap": http.StatusOK,
		} {
			status, _ := n.get(t, url, token(auth.Admin))
			assert.Equal(t, want, status, url)
		}
	})

	t.Run("a stream ends with its token", func(t *testing.T) {
		for life := 2 * time.Second; ; life *= 2 {
			ended, err := n.watch(d.token(auth.Backend, "brief", life))
			if err == nil {
				require.ErrorIs(t, ended(), client.Unauthenticated)
				return
			}
			require.ErrorIs(t, err, client.Unauthenticated) // the machine was too busy to open it in time
		}
	})
}

func TestANodeTrustsOnlyThePeerThatItDials(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a", "b", "c")
	c := d.serve("c").awaitReady()
	keys := keyring.Open(must(config.Load(d.path("a/node.yaml")))(t), true, new(config.Mistakes))
	expecting := func(region string) error {
		conn := must(grpc.NewClient(c.at.Peer, keys.DialPeer(region)...))(t)
		_, err := peerv1.NewPeerServiceClient(conn).Ping(tc.Context(t), &peerv1.PingRequest{})
		return errors.Join(err, conn.Close())
	}
	require.NoError(t, expecting("c"))
	require.ErrorContains(t, expecting("b"), "certificate is valid for c, localhost, not b")
}

func TestOperatorsActionsAreRecorded(t *testing.T) {
	t.Parallel()
	d := deploy(t, "a")
	d.addLondon("a")
	n := d.serve("a").awaitReady()
	app := n.caller()
	app.Cancel(app.Book("lon", "rider", "first").GetId())
	id := app.Book("lon", "rider", "second").GetId()
	desk := n.client(d.token(auth.Support, "desk", time.Hour))
	tc.Caller{T: t, API: desk}.Cancel(id)
	must(desk.GetStatus(t.Context(), &onecabv1.GetStatusRequest{}))(t)
	_, err := desk.MoveCity(t.Context(), &onecabv1.MoveCityRequest{CityId: "lon"})
	require.Error(t, err)
	_, err = n.admin().CutLink(t.Context(), &onecabv1.CutLinkRequest{Peer: "nowhere"})
	require.Error(t, err)

	var trail []string
	for line := range strings.Lines(n.log()) {
		var entry struct {
			Msg, Subject, Method, Outcome string
			Request                       map[string]any
		}
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "audit" {
			trail = append(trail, fmt.Sprintln(entry.Subject, entry.Method, entry.Request, entry.Outcome))
		}
	}
	require.Equal(t, []string{
		"desk /onecab.v1.BookingService/CancelBooking map[bookingId:" + id + "] OK\n",
		"desk /onecab.v1.AdminService/MoveCity map[cityId:lon] PERMISSION_DENIED\n",
		"operator /onecab.v1.AdminService/CutLink map[peer:nowhere] INVALID_REQUEST\n",
	}, trail)
}
