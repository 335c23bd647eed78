package peer

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/mesh/link"
	"github.com/onecab/onecab/internal/trust/keyring"
	"github.com/onecab/onecab/internal/wire/peerv1"
	"github.com/onecab/onecab/internal/wire/transport"
)

const (
	// window fills a long link at once. Left to itself gRPC starts at 64 KiB and grows
	// by round trips, so a peer 150 ms away caught up at a quarter of the speed.
	window     = 8 << 20
	maxMessage = 32 << 20
)

// Dialer prepares a connection to a region's nodes. It does not wait for them.
type Dialer func(topology.Region) (*Connection, error)

// Connection spreads calls over a region's nodes.
type Connection struct {
	Protocol peerv1.PeerServiceClient
	// Calls carries the other services, such as forwarded API calls.
	Calls grpc.ClientConnInterface
	// Close breaks off the calls in flight.
	Close func()
}

// OverGRPC dials with a node's credentials, through any faults that a drill has injected.
func OverGRPC(keys *keyring.Keyring, cuts *link.Cuts) Dialer {
	return func(to topology.Region) (*Connection, error) {
		open, closeSockets := context.WithCancel(context.Background())
		conn, err := grpc.NewClient(to.Peer, append(keys.DialPeer(to.Name),
			grpc.WithContextDialer(func(dialing context.Context, address string) (net.Conn, error) {
				return cuts.Dial(dialing, open, to.Name, address)
			}),
			grpc.WithResolvers(transport.DNS()),
			grpc.WithDisableServiceConfig(),
			grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: redialPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: Pulse},
				MinConnectTimeout: Silence,
			}),
			grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(2*window),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
		)...)
		if err != nil {
			closeSockets()
			return nil, err
		}
		return &Connection{Protocol: peerv1.NewPeerServiceClient(conn), Calls: conn, Close: func() {
			closeSockets() // first, or Close would wait to say goodbye over a dead link
			_ = conn.Close()
		}}, nil
	}
}
