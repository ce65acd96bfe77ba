// Package site serves the Agent Console's pages, from the binary or from a
// directory that replaces them. Nothing outside that source can be reached.
package site

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"cryochamber/console"
)

const index = "index.html"

// The page quotes no path: it is shown before sign-in.
const setupPage = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Cryochamber: the console is not set up</title>
<h1>The Agent Console is not set up</h1>
<p>The hub and its API work, but it found no <code>index.html</code> to serve.
<code>cryohub status</code> says where it looked.</p>
<p>Remove <code>console_dir</code> from <code>cryohub.toml</code>, or point it at the
<code>console/dist</code> that <code>make console-build</code> writes. Then run <code>cryohub restart</code>.</p>
`

// Site is the console in Dir, or the embedded one if Dir is empty.
type Site struct{ Dir string }

// Ready reports whether there is a console to serve.
func (s Site) Ready() bool {
	_, err := s.read(index)
	return err == nil
}

// read opens Dir anew each time, since a build replaces the whole directory.
func (s Site) read(name string) ([]byte, error) {
	if s.Dir == "" {
		files, err := console.Files()
		if err != nil {
			return nil, err
		}
		return fs.ReadFile(files, name)
	}
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}

func (s Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "pages can only be read", http.StatusMethodNotAllowed)
		return
	}
	name := strings.Trim(r.URL.Path, "/")
	if name == "" {
		name = index
	}
	if !fs.ValidPath(name) {
		http.NotFound(w, r)
		return
	}
	content, err := s.read(name)
	if name != index && errors.Is(err, fs.ErrNotExist) && isClientRoute(name) {
		name = index
		content, err = s.read(name)
	}
	switch {
	case err == nil:
		w.Header().Set("Cache-Control", cachePolicy(name))
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	case name == index:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, setupPage)
	default:
		http.NotFound(w, r)
	}
}

// isClientRoute tells a page of the console from a file that is missing.
// Only a chamber's pages end in what looks like a file name.
func isClientRoute(name string) bool {
	return strings.HasPrefix(name, "c/") || !strings.HasPrefix(name, "assets/") && path.Ext(name) == ""
}

func cachePolicy(name string) string {
	if strings.HasPrefix(name, "assets/") {
		return "public, max-age=31536000, immutable"
	}
	return "no-cache"
}
