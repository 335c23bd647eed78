package redisurl

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
)

// dialer connects to the servers of a group, over TLS if config is not nil. A server's
// certificate must be for its own name, or for config's if that has one: managed
// Clusters announce bare addresses, and show the certificate of their endpoint.
func dialer(config *tls.Config) func(ctx context.Context, network, addr string) (net.Conn, error) {
	tcp := &net.Dialer{Timeout: attemptTimeout}
	if config == nil {
		return tcp.DialContext
	}
	ownName := config.Clone()
	ownName.ServerName = ""
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&tls.Dialer{NetDialer: tcp, Config: config}).DialContext(ctx, network, addr)
		if _, otherName := errors.AsType[x509.HostnameError](err); otherName && config.ServerName != "" {
			return (&tls.Dialer{NetDialer: tcp, Config: ownName}).DialContext(ctx, network, addr)
		}
		return conn, err
	}
}
