package node

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestProfilesAreOnlyForLoopback(t *testing.T) {
	status := func(from, path string) int {
		req, res := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil), httptest.NewRecorder()
		req.RemoteAddr = from
		probes(http.NotFoundHandler(), nil).ServeHTTP(res, req)
		return res.Code
	}
	require.Equal(t, http.StatusOK, status("[::1]:1", "/debug/pprof/heap"))
	require.Equal(t, http.StatusNotFound, status("[::1]:1", "/debug/pprof/cmdline"))
	for _, profile := range []string{"", "heap", "profile", "trace"} {
		require.Equal(t, http.StatusForbidden, status("192.0.2.1:1", "/debug/pprof/"+profile))
	}
}
