// Package core_test holds cryo and cryo-agent to their documented behaviour, on
// each back end. Most scenarios are scripts in testdata; those that need
// arithmetic or many processes at once are in Go.
package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cryochamber/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m, "cryo", "cryo-agent") }

func TestScripts(t *testing.T) {
	t.Parallel()
	rig.Scripts(t, testscript.Params{Dir: "testdata"})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contents reads the files that match a pattern.
func contents(m *rig.Machine, pattern string) []string {
	paths, _ := filepath.Glob(m.Path(pattern))
	var all []string
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			all = append(all, string(data))
		}
	}
	return all
}

// fileCount is a check that so many files match a pattern.
func fileCount(m *rig.Machine, pattern string, want int) func() error {
	return func() error {
		if found := contents(m, pattern); len(found) != want {
			return fmt.Errorf("want %d of %s, found %d: %.2000s", want, pattern, len(found), strings.Join(found, "\n"))
		}
		return nil
	}
}
