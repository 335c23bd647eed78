package stripe

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/region/payment/provider"
)

// idleConnections lets a burst of calls reuse the last burst's handshakes.
const idleConnections = 512

// newHTTPClient returns a client with no timeout of its own.
func newHTTPClient() *http.Client {
	return &http.Client{Transport: sendOnce{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     30 * time.Second,
		// A dial outlives the call that began it.
		DialContext:         (&net.Dialer{Timeout: callTimeout}).DialContext,
		TLSHandshakeTimeout: callTimeout,
		// All calls share one HTTP/2 connection, which their timeouts do not close.
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 3 * time.Second},
	}}}
}

// sendOnce keeps net/http from resending a request, which it does unasked after a
// redirect, or when a request with an Idempotency-Key loses its connection.
type sendOnce struct{ next http.RoundTripper }

func (s sendOnce) RoundTrip(r *http.Request) (*http.Response, error) {
	once := *r
	once.GetBody = nil
	response, err := s.next.RoundTrip(&once)
	if err != nil {
		return nil, err
	}
	// stripe-go would lose the status of a proxy's error page.
	if response.StatusCode/100 == 3 || !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		_ = response.Body.Close()
		if response.StatusCode == http.StatusTooManyRequests {
			return nil, provider.ErrThrottled
		}
		return nil, fmt.Errorf("HTTP %d is no answer of the API", response.StatusCode)
	}
	return response, nil
}
