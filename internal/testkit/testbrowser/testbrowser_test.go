package testbrowser

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// witness keeps the errors that would fail a test.
type witness struct {
	testing.TB
	errors *strings.Builder
}

func (w witness) Error(args ...any) { _, _ = fmt.Fprintln(w.errors, args...) }

func TestAFaultyPageFailsItsTest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "style-src 'none'")
		_, _ = io.WriteString(w, `<!doctype html><style>p{}</style><script>throw new Error("flat tyre")</script>`)
	}))
	defer server.Close()
	var errors strings.Builder
	t.Run("visit", func(t *testing.T) {
		require.NoError(t, chromedp.Do(Start(witness{t, &errors}), chromedp.Navigate(server.URL)))
	})
	assert.Contains(t, errors.String(), "flat tyre")
	assert.Contains(t, errors.String(), "broke its policy")
}

func TestOnlyLocalRequestsPass(t *testing.T) {
	for address, passes := range map[string]bool{
		"http://127.0.0.1:7101/console/": true, "http://[::1]/": true, "http://localhost/": true,
		"file:///report.html": true, "data:image/svg+xml,%": true,
		"https://example.com/font.woff": false, "http://192.0.2.1/": false, "http://localhost.example/": false,
	} {
		fault := faultIn(&network.EventRequestWillBeSent{Request: &network.Request{URL: address}})
		assert.Equal(t, passes, fault == "", address)
	}
}
