package node

import (
	"io"
	"net/http"
	"net/http/pprof"

	"github.com/onecab/onecab/internal/wire/transport"
)

// probes serves the metrics port. Neither probe asks a peer, or a partition would
// take the healthy side out of service.
func probes(metrics http.Handler, ready func() bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	ok := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }
	mux.HandleFunc("GET /livez", ok)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !ready() {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
			return
		}
		ok(w, r)
	})
	// cmdline is left out, as --set may hold a secret.
	for path, profile := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		mux.HandleFunc("GET /debug/pprof/"+path, func(w http.ResponseWriter, r *http.Request) {
			if !transport.Loopback(r.RemoteAddr) {
				http.Error(w, "profiles are only for callers on loopback", http.StatusForbidden)
				return
			}
			profile(w, r)
		})
	}
	return mux
}
