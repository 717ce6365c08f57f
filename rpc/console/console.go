// Package console serves the web console: static files that call the public API with
// the user's own token. They hold no data, so they need no credential.
//
// The files in assets are served as written. app.js starts the page; lib has the API,
// routes and arithmetic, ui the shared parts, and views one module for each route.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed assets
var assets embed.FS

// policy allows the console's own files and calls to its own node. With no Trusted Types
// policy allowed, the browser refuses every way of turning a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for package mime, whose answers depend on the host's files.
var contentTypes = map[string]string{
	".css":  "text/css; charset=utf-8",
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount serves the page at / and its files under /console/, and claims no other path.
func Mount(mux *http.ServeMux) {
	err := fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		pattern := "GET /console" + strings.TrimPrefix(name, "assets")
		if name == "assets/index.html" {
			pattern = "GET /{$}"
		}
		content, err := assets.ReadFile(name)
		mux.Handle(pattern, file(content, contentTypes[path.Ext(name)]))
		return err
	})
	if err != nil {
		panic(err) // Embedded files can always be read.
	}
}

func file(content []byte, contentType string) http.Handler {
	digest := sha256.Sum256(content)
	etag := fmt.Sprintf(`"%x"`, digest[:16])
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Type", contentType)
		header.Set("ETag", etag)
		header.Set("Cache-Control", "no-cache") // Revalidate, so that an upgrade shows at once.
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		r.Header.Del("Range") // A stranger could ask for thousands of parts, and no browser needs one.
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	})
}
