package disk

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestBackwardSkipsATornLine(t *testing.T) {
	path, long := filepath.Join(t.TempDir(), "lines"), strings.Repeat("x", 20_000)
	if err := os.WriteFile(path, []byte("\"first\"\n\"to"), FileMode); err != nil {
		t.Fatal(err)
	}
	if err := AppendJSON(path, long, "last"); err != nil {
		t.Fatal(err)
	}
	var got []string
	var offsets []int64
	err := Backward(path, 0, func(s string, offset int64) bool {
		got, offsets = append(got, s), append(offsets, offset)
		return true
	})
	if err != nil || !slices.Equal(got, []string{"last", long, "first"}) || !slices.Equal(offsets, []int64{20_015, 12, 0}) {
		t.Fatalf("%d lines at %v, %v", len(got), offsets, err)
	}
}

func TestLogRotatesAndFollowsNoSymlink(t *testing.T) {
	dir := t.TempDir()
	log := Log(filepath.Join(dir, "log"))
	for i := range byte(9) {
		if _, err := log.Write(bytes.Repeat([]byte{'0' + i}, LogLimit/2)); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := os.ReadDir(dir)
	if oldest, _, _ := Log(log.Parts()[2]).ReadFrom(0, 1); len(files) != LogsKept || string(oldest) != "4" {
		t.Fatalf("%d files, from %q", len(files), oldest)
	}
	if err := os.Symlink(string(log), filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	if _, err := Log(filepath.Join(dir, "link")).Write([]byte("x")); err == nil {
		t.Fatal("it wrote through a symlink")
	}
}

func TestAnAbandonedWaitLetsGo(t *testing.T) {
	lock := DirLock(t.TempDir())
	release, err := lock.Try()
	if err != nil || !lock.Held() {
		t.Fatal("it is not held", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := lock.Wait(cancelled); err == nil {
		t.Fatal("it was taken twice")
	}
	release()
	if release, err = lock.Wait(t.Context()); err != nil {
		t.Fatal(err)
	}
	release()
}
