package launchsim

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"cryochamber/e2e/rig"
)

// Real is the launchd of the Mac that the tests run on, to hold the simulator
// against. There is no private launchd, so it is used only when asked for. Its
// jobs have the machine's own home directory, and none is loaded at a login.
var Real = rig.Backend{
	Name: "launchd",
	Need: func(t testing.TB) {
		t.Helper()
		if runtime.GOOS != "darwin" || os.Getenv("CRYO_TEST_REAL_LAUNCHD") != "1" {
			t.Skip("needs a Mac, and CRYO_TEST_REAL_LAUNCHD=1 to load scratch jobs into your login")
		}
	},
	Units: func(m *rig.Machine) ([]string, error) { return labelsIn(m.Home), nil },
	Halt: func(m *rig.Machine) error {
		for _, label := range labelsIn(m.Home) {
			for _, domain := range []string{gui, user} {
				_ = exec.Command("launchctl", "bootout", domain+"/"+label).Run()
			}
		}
		return nil
	},
}

func labelsIn(dir string) (labels []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if label, ok := strings.CutSuffix(filepath.Base(path), ".plist"); ok && strings.HasPrefix(label, "cryo") {
			labels = append(labels, label)
		}
		return nil
	})
	return labels
}
