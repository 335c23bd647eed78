package testcluster

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/require"
)

// Reply is an HTTP response with a JSON body.
type Reply struct {
	Status int
	Header http.Header
	Body   any
}

// Get follows a path of keys and indexes into the body. It returns nil if there is none.
func (r Reply) Get(path ...any) any {
	at := r.Body
	for _, step := range path {
		object, _ := at.(map[string]any)
		list, _ := at.([]any)
		switch step := step.(type) {
		case string:
			at = object[step]
		case int:
			if at = nil; step < len(list) {
				at = list[step]
			}
		}
	}
	return at
}

// Reason returns the reason of an error.
func (r Reply) Reason() any { return r.Get("details", 0, "reason") }

// Open sends a request, such as "GET /v1/cities", as a backend, and follows no
// redirect. Headers are given as alternating names and values.
func (c *Cluster) Open(region, request, body string, headers ...string) (status int, header http.Header, reply io.Reader) {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(Context(c.t), method, c.Regions[region].HTTP+path, strings.NewReader(body))
	require.NoError(c.t, err)
	req.Header.Set("Authorization", "Bearer "+c.Tokens.Backend)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = res.Body.Close() })
	return res.StatusCode, res.Header, res.Body
}

// HTTP is Open for a reply that is one JSON value.
func (c *Cluster) HTTP(region, request, body string, headers ...string) (r Reply) {
	c.t.Helper()
	var reply io.Reader
	r.Status, r.Header, reply = c.Open(region, request, body, headers...)
	require.NoError(c.t, json.NewDecoder(reply).Decode(&r.Body))
	return r
}
