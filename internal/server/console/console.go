// Package console serves the web console: a static shell that holds no data, and
// reads everything from the HTTP API of its own origin with the viewer's token.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

const root = "/console/"

// policy allows only the node's own files and API. Trusted Types with no policy
// make the browser refuse every way of turning text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var embedded embed.FS

// Link returns the address that opens a node's console, signed in. The token is
// in the fragment, which browsers send to nobody.
func Link(httpAddress, token string) string {
	return strings.TrimSuffix(httpAddress, "/") + root + "#token=" + token
}

// Mount serves the console, and passes every other request to api. It uses no
// ServeMux, which would redirect the path of a driver with "//" or ".." in the ID.
func Mount(api http.Handler) http.Handler {
	static, _ := fs.Sub(embedded, "static") // only an invalid name fails
	files := http.StripPrefix(root, http.FileServerFS(static))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		switch path := r.URL.Path; {
		case reads && (path == "/" || path+"/" == root):
			http.Redirect(w, r, root, http.StatusFound)
		case reads && strings.HasPrefix(path, root):
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "no-referrer")
			w.Header().Set("Cache-Control", "no-cache")
			if path == root+"currencies.js" {
				serveCurrencies(w)
			} else {
				files.ServeHTTP(w, r)
			}
		default:
			api.ServeHTTP(w, r)
		}
	})
}
