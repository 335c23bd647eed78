// Package testbrowser gives tests a headless Chromium, and holds every page in it
// to two rules: no uncaught error, and no request that leaves loopback.
package testbrowser

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// lifetime ends a test that waits for something that never comes.
const lifetime = 5 * time.Minute

// Start returns a chromedp context with one tab, the size of a laptop's screen.
// The browser ends with the test.
func Start(t testing.TB) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(find(t)),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // root cannot start it otherwise
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		// What the other flags miss, and a page's stray request, cannot get out.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1, EXCLUDE ::1"),
	)
	var (
		mu     sync.Mutex
		faults []string
	)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), lifetime)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if fault := faultIn(event); fault != "" {
			mu.Lock()
			defer mu.Unlock()
			faults = append(faults, fault)
		}
	}))
	t.Cleanup(func() {
		closeTab()
		stop()
		cancel()
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)), "starting Chromium")
	return ctx
}

// find looks in the same places as scripts/install-browser.
func find(t testing.TB) string {
	t.Helper()
	for _, name := range []string{os.Getenv("ONECAB_TEST_BROWSER"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("this test needs Chromium: run scripts/install-browser, or name a browser in ONECAB_TEST_BROWSER")
	return ""
}

// faultIn says which rule an event breaks, if any.
func faultIn(event any) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return fmt.Sprint("the page threw: ", &chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails})
	case *network.EventRequestWillBeSent:
		if !local(e.Request.URL) {
			return "the page asked for " + e.Request.URL
		}
	case *network.EventWebSocketCreated:
		if !local(e.URL) {
			return "the page connected to " + e.URL
		}
	case *log.EventEntryAdded:
		if strings.Contains(e.Entry.Text, "Content Security Policy") {
			return "the page broke its policy: " + e.Entry.Text
		}
	}
	return ""
}

func local(address string) bool {
	if scheme, _, _ := strings.Cut(address, ":"); scheme == "data" || scheme == "blob" {
		return true
	}
	u, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Host == "" || u.Hostname() == "localhost" || ip.IsLoopback()
}
