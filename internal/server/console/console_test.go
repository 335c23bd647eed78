package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/onecab/onecab/internal/server/console"
)

func request(line string) *httptest.ResponseRecorder {
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	method, path, _ := strings.Cut(line, " ")
	w := httptest.NewRecorder()
	console.Mount(api).ServeHTTP(w, httptest.NewRequest(method, path, http.NoBody))
	return w
}

func TestMountTakesOnlyItsOwnRequests(t *testing.T) {
	for line, status := range map[string]int{
		"GET /":                            http.StatusFound,
		"GET /console":                     http.StatusFound,
		"HEAD /console/":                   http.StatusOK,
		"GET /console/main.js":             http.StatusOK,
		"GET /console/../console.go":       http.StatusNotFound,
		"POST /":                           http.StatusTeapot,
		"GET /consoles":                    http.StatusTeapot,
		"GET /v1/drivers/a//..//b:watch":   http.StatusTeapot,
		"POST /v1/drivers/a%2Fb:heartbeat": http.StatusTeapot,
	} {
		assert.Equal(t, status, request(line).Code, line)
	}
}

func TestThePolicyAllowsNoOtherOriginAndNoInlineCode(t *testing.T) {
	policy := request("GET /console/").Header().Get("Content-Security-Policy")
	assert.Contains(t, policy, "default-src 'none'")
	assert.Regexp(t, `^([a-z-]+ '(none|self|script)'(; |$))+$`, policy)
}
