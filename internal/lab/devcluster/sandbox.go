package devcluster

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/onecab/onecab/internal/lab/sandbox"
)

// ServeSandbox runs a cluster's payment provider, on the last of its ports.
func ServeSandbox(basePort int, options sandbox.Options) (s *sandbox.Sandbox, url string, stop func() error, err error) {
	l, err := net.Listen("tcp", loopback(basePort+portSpan-1))
	if err != nil {
		return nil, "", nil, fmt.Errorf("the sandbox provider: %w", err)
	}
	if s, err = sandbox.New(options); err != nil {
		return nil, "", nil, errors.Join(err, l.Close())
	}
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(l) }() // until stop closes it
	return s, "http://" + l.Addr().String(), func() error { return errors.Join(server.Close(), s.Close()) }, nil
}
