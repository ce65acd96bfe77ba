package hub

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"cryochamber/internal/host"
	"cryochamber/internal/hub/site"
	"cryochamber/internal/hub/watch"
)

// Pictures come from blobs, since an <img> cannot send a bearer token.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; " +
	"connect-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// Nothing from the API may run as a page, whatever its content.
const apiPolicy = "default-src 'none'; sandbox"

// transferPatience is enough for the largest attachment on a poor connection.
const transferPatience = 10 * time.Minute

type server struct {
	Hub
	setup Setup
	env   host.Env
	// ending is closed when the hub stops, which streams must not hold up.
	ending  <-chan struct{}
	watcher *watch.Watcher
	limits  limits
	api     http.Handler
	pages   http.Handler
	// edits orders the changes that read a file and then write it.
	edits sync.Mutex
}

func (h Hub) newServer(ctx context.Context) (*server, error) {
	s := &server{Hub: h, ending: ctx.Done(), watcher: watch.New(ctx, h.watchedDirs)}
	var err error
	if s.setup, err = h.Setup(); err != nil {
		return nil, err
	}
	if s.env, err = host.LoadEnv(h.envFile()); err != nil {
		return nil, err
	}
	compress, err := gzhttp.NewWrapper(gzhttp.EnableZstd(false), gzhttp.ContentTypes([]string{
		"application/json", "text/html", "text/css", "text/javascript", "image/svg+xml",
	}))
	if err != nil {
		return nil, err
	}
	s.api, s.pages = compress(s.router()), compress(site.Site{Dir: s.setup.ConsoleDir})
	return s, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Content-Security-Policy", apiPolicy)
	control, deadline := http.NewResponseController(w), time.Now().Add(transferPatience)
	_ = control.SetWriteDeadline(deadline)
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(deadline)
	}
	switch {
	case !s.knowsHost(r):
		writeError(w, refuse(http.StatusForbidden,
			"this hub does not answer to the name %q; add it to public_hosts in cryohub.toml and run `cryohub restart`", hostName(r.Host)))
	case r.URL.Path == "/api" || strings.HasPrefix(r.URL.Path, "/api/"):
		header.Set("Cache-Control", "no-store")
		s.api.ServeHTTP(w, r)
	default:
		header.Set("Content-Security-Policy", consolePolicy)
		s.pages.ServeHTTP(w, r)
	}
}

func hostName(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

// knowsHost keeps out a page whose own name has been pointed at this machine.
func (s *server) knowsHost(r *http.Request) bool {
	name := hostName(r.Host)
	if ip, err := netip.ParseAddr(name); err == nil {
		// A hub on every interface is configured for the address that was dialled.
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || local.AddrPort().Addr().Unmap() == ip {
			return true
		}
	}
	matches := func(known string) bool { return hostName(known) == name }
	return name == "localhost" || matches(s.setup.Host) || slices.ContainsFunc(s.setup.PublicHosts, matches)
}
