package host

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestSavedEnvironment(t *testing.T) {
	env := Env{"PATH=/a", "TERM=xterm", "SSH_AUTH_SOCK=/tmp/s", "XDG_SESSION_ID=3", "CRYO_SESSION=t", "MY_API_KEY=a\nb\xff", "DB=postgres://u:p@h/d", "GIT_AUTHOR_NAME=Ann"}
	path := filepath.Join(t.TempDir(), "environment")
	if err := SaveEnv(path, env.Lasting()); err != nil {
		t.Fatal(err)
	}
	saved, err := LoadEnv(path)
	if err != nil || !slices.Equal(saved.Names(), []string{"DB", "GIT_AUTHOR_NAME", "MY_API_KEY", "PATH"}) || saved.Get("MY_API_KEY") != "a\nb\xff" {
		t.Fatalf("%q, %v", saved, err)
	}
	if secrets := saved.Secrets(); !slices.Equal(secrets, []string{"DB", "MY_API_KEY"}) {
		t.Fatalf("the secrets are %q", secrets)
	}
}

func TestEachPathHasItsOwnEntry(t *testing.T) {
	h, seen := Under(t.TempDir()), map[string]bool{}
	for _, dir := range []string{"/a/plants", "/b/plants", "/a/植物", "/a/100% $x", "/"} {
		entry := h.Entry(dir)
		if found, ok := h.ByID(entry.ID); !ok || found != entry || seen[entry.ID] {
			t.Errorf("%s has %+v", dir, entry)
		}
		seen[entry.ID] = true
	}
	if _, ok := h.ByID("../x"); ok {
		t.Error("a path passes for an ID")
	}
}
