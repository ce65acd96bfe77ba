package site

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func fetch(s Site, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestEmbeddedConsole(t *testing.T) {
	page := fetch(Site{}, "/")
	assets := regexp.MustCompile(`/assets/[^"]+`).FindAllString(page.Body.String(), -1)
	if page.Code != http.StatusOK || page.Header().Get("Cache-Control") != "no-cache" || len(assets) == 0 {
		t.Fatalf("index: %d %v %s", page.Code, page.Header(), page.Body)
	}
	for _, route := range []string{"/settings", "/new/", "/c/abc/plan", "/c/abc/files/report.md"} {
		if got := fetch(Site{}, route); got.Body.String() != page.Body.String() {
			t.Errorf("%s is not the index: %d", route, got.Code)
		}
	}
	for _, asset := range assets {
		if got := fetch(Site{}, asset); got.Code != http.StatusOK || !strings.Contains(got.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s: %d %v", asset, got.Code, got.Header())
		}
	}
}

func TestOverrideHasNoWayOut(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "dist")
	for _, err := range []error{
		os.MkdirAll(filepath.Join(dir, "assets"), 0o700),
		os.WriteFile(filepath.Join(outside, "private"), []byte("private"), 0o600),
		os.WriteFile(filepath.Join(dir, index), []byte("my build"), 0o600),
		os.Symlink("../private", filepath.Join(dir, "relative")),
		os.Symlink(filepath.Join(outside, "private"), filepath.Join(dir, "assets", "absolute.js")),
		os.Symlink("..", filepath.Join(dir, "up")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	s := Site{Dir: dir}
	if got := fetch(s, "/settings").Body.String(); got != "my build" {
		t.Errorf("a client route gave %q", got)
	}
	for _, path := range []string{
		"/../private", "/%2e%2e/private", "/assets/../../private", "/assets/..%2f..%2fprivate",
		"/relative", "/assets/absolute.js", "/up/private", "/assets/gone.js", "/assets/",
	} {
		if got := fetch(s, path); got.Code != http.StatusNotFound {
			t.Errorf("%s: %d %s", path, got.Code, got.Body)
		}
	}
}

func TestSetupPage(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "gone")} {
		s := Site{Dir: dir}
		for _, path := range []string{"/", "/settings"} {
			got := fetch(s, path)
			if s.Ready() || got.Code != http.StatusServiceUnavailable || !strings.Contains(got.Body.String(), "make console-build") {
				t.Errorf("%s: %d %s", path, got.Code, got.Body)
			}
		}
	}
}
