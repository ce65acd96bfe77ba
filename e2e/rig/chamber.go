package rig

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// tools are on every machine's PATH. Each says at its top what it does.
//
//go:embed tools
var tools embed.FS

func installTools() error {
	entries, err := fs.ReadDir(tools, "tools")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		data, err := tools.ReadFile("tools/" + entry.Name())
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(binDir(), entry.Name()), data, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// Chamber makes a chamber in dir whose agent is tools/scripted. The settings are
// further lines of cryo.toml.
func (m *Machine) Chamber(dir string, settings ...string) {
	m.t.Helper()
	m.Run("cryo", "init", m.Path(dir), "--agent", "scripted")
	m.Write(filepath.Join(dir, "cryo.toml"), strings.Join(append([]string{`agent = "scripted"`}, settings...), "\n")+"\n")
	m.Write(filepath.Join(dir, "plan.md"), "Do as the test says.\n")
}

// Cryo runs a `cryo` command that must succeed on the chamber in dir.
func (m *Machine) Cryo(dir string, args ...string) string {
	m.t.Helper()
	return m.Run("cryo", append([]string{"--dir", m.Path(dir)}, args...)...)
}

// AwaitStatus waits until [Machine.Status] holds.
func (m *Machine) AwaitStatus(dir string, conditions ...string) {
	m.t.Helper()
	m.Eventually(func() error { return m.Status(dir, conditions...) })
}

// AwaitFile waits until a file exists.
func (m *Machine) AwaitFile(path string) {
	m.t.Helper()
	m.Eventually(func() error {
		_, err := os.Stat(m.Path(path))
		return err
	})
}
