package watch

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, s *Subscription, wanted func(Changes) bool) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		select {
		case <-s.Ready:
			if wanted(s.Take()) {
				return
			}
		case <-deadline:
			t.Fatal("the change was not reported")
		}
	}
}

func topic(subject, topic string) func(Changes) bool {
	return func(c Changes) bool { return slices.Contains(c.Topics[subject], topic) }
}

func TestEverySubscriberHearsOfAChange(t *testing.T) {
	for name, polled := range map[string]bool{"watched": false, "polled": true} {
		t.Run(name, func(t *testing.T) {
			dir := Dir{Path: t.TempDir(), Subject: "a", Files: map[string][]string{"plan.md": {"plan"}}, Polled: polled}
			must(t, os.WriteFile(filepath.Join(dir.Path, "plan.md"), nil, 0o600))
			w := New(t.Context(), func() []Dir { return []Dir{dir} })
			first, second := w.Subscribe(), w.Subscribe()
			must(t, os.WriteFile(filepath.Join(dir.Path, "plan.md"), []byte("new"), 0o600))
			await(t, first, topic("a", "plan"))
			await(t, second, topic("a", "plan"))
		})
	}
}

func TestDirectoriesThatComeAndGo(t *testing.T) {
	registry, home := t.TempDir(), t.TempDir()
	s := New(t.Context(), func() []Dir {
		dirs := []Dir{{Path: registry}}
		entries, _ := os.ReadDir(registry)
		for _, entry := range entries {
			dirs = append(dirs, Dir{
				Path: filepath.Join(home, entry.Name()), Subject: entry.Name(),
				Files: map[string][]string{"mail": {"mail"}},
			})
		}
		return dirs
	}).Subscribe()

	must(t, os.WriteFile(filepath.Join(registry, "a"), nil, 0o600))
	await(t, s, func(c Changes) bool { return c.All })
	for range 2 {
		must(t, os.Mkdir(filepath.Join(home, "a"), 0o700))
		await(t, s, topic("a", "mail"))
		must(t, os.Remove(filepath.Join(home, "a")))
		await(t, s, topic("a", "mail"))
	}
}
