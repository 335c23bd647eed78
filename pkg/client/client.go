// Package client is the Go client of onecab. It has the generated methods of
// every service, and takes care of what a backend would otherwise write itself:
// idempotency keys, retries, finding a region that can answer, resuming streams.
package client

import (
	"crypto/tls"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/onecab/onecab/internal/wire/transport"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// Client calls onecab. It is safe for concurrent use; keep one for the life of
// the program. Its methods fail with an *Error.
type Client struct {
	onecabv1.BookingServiceClient
	onecabv1.DriverServiceClient
	onecabv1.EventServiceClient
	onecabv1.AdminServiceClient

	router *router
}

// Option changes how a client works.
type Option func(*router)

// WithPlaintext turns TLS off, for use behind a mesh that encrypts. Without it
// only loopback addresses are reached in plain text.
func WithPlaintext() Option { return func(r *router) { r.plaintext = true } }

// WithTLS uses TLS for every address, loopback included, and as config says: with
// a deployment's own authority in RootCAs, for one. It outweighs WithPlaintext.
func WithTLS(config *tls.Config) Option {
	return func(r *router) { r.tls = credentials.NewTLS(config) }
}

// WithoutRetries makes every call a single attempt at the first address.
func WithoutRetries() Option { return func(r *router) { r.once = true } }

// WithDialOptions adds options to every connection, such as other credentials.
func WithDialOptions(options ...grpc.DialOption) Option {
	return func(r *router) { r.dialOptions = append(r.dialOptions, options...) }
}

// New returns a client for the gRPC addresses of some regions, the nearest first.
// It connects when it is first used.
func New(addresses []string, token string, options ...Option) (*Client, error) {
	if len(addresses) == 0 {
		return nil, errors.New("onecab: a client needs the address of at least one region")
	}
	r := &router{addresses: addresses, token: transport.Bearer(token), conns: map[string]*grpc.ClientConn{}, avoidUntil: map[string]time.Time{}}
	for _, option := range options {
		option(r)
	}
	c := &Client{
		BookingServiceClient: onecabv1.NewBookingServiceClient(r),
		DriverServiceClient:  onecabv1.NewDriverServiceClient(r),
		EventServiceClient:   onecabv1.NewEventServiceClient(r),
		AdminServiceClient:   onecabv1.NewAdminServiceClient(r),
		router:               r,
	}
	for _, address := range addresses {
		if _, err := r.conn(address); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Close ends the client's connections, and the calls on them.
func (c *Client) Close() (err error) {
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	c.router.closed = true
	for _, conn := range c.router.conns {
		err = errors.Join(err, conn.Close())
	}
	clear(c.router.conns)
	return err
}

// Point returns a place, from its degrees.
func Point(latitude, longitude float64) *onecabv1.Point {
	return &onecabv1.Point{Latitude: &latitude, Longitude: &longitude}
}

// router is the connection that the generated clients call through.
type router struct {
	addresses   []string
	token       transport.Bearer
	tls         credentials.TransportCredentials
	plaintext   bool
	once        bool
	dialOptions []grpc.DialOption
	owners      owners

	mu         sync.Mutex
	closed     bool
	conns      map[string]*grpc.ClientConn
	avoidUntil map[string]time.Time // for addresses that did not answer
}

func (r *router) conn(address string) (*grpc.ClientConn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if conn, ok := r.conns[address]; ok {
		return conn, nil
	}
	if r.closed {
		return nil, errors.New("onecab: the client is closed")
	}
	conn, err := grpc.NewClient(address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(r.security(address)),
		grpc.WithPerRPCCredentials(r.token),
		grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(32 << 20)),
		grpc.WithStaticStreamWindowSize(transport.StreamWindow), grpc.WithStaticConnWindowSize(transport.ConnWindow),
		// By default gRPC takes half an hour to notice a connection that drops every packet, and waits
		// up to two minutes to reconnect.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: attemptTimeout,
		}),
	}, append(slices.Clip(r.dialOptions), grpc.WithResolvers(transport.DNS()))...)...)
	if err == nil {
		r.conns[address] = conn
	}
	return conn, err
}

func (r *router) security(address string) credentials.TransportCredentials {
	switch {
	case r.tls != nil:
		return r.tls
	case r.plaintext || transport.Loopback(address):
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(nil)
}
