// Package host is what lies outside chambers: the host's settings, and a private
// directory for each chamber that has been started. An agent's sandbox cannot
// write here, so this is where limits, commands and secrets are kept.
package host

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"

	"cryochamber/internal/text"
)

// Host is one user's directories.
type Host struct{ stateHome, configHome string }

// Current finds the user's directories from the environment.
func Current() Host { return Host{xdg.StateHome, xdg.ConfigHome} }

// Under is a host with all its files in dir.
func Under(dir string) Host { return Host{filepath.Join(dir, "state"), filepath.Join(dir, "config")} }

// StateDir holds the host's state.
func (h Host) StateDir() string { return filepath.Join(h.stateHome, "cryo") }

// ChambersDir holds a directory for each chamber.
func (h Host) ChambersDir() string { return filepath.Join(h.StateDir(), "chambers") }

// JobEnv lets a job find this host, whatever the service manager's own variables are.
func (h Host) JobEnv() []string {
	env := []string{"XDG_STATE_HOME=" + h.stateHome, "XDG_CONFIG_HOME=" + h.configHome}
	if home, err := os.UserHomeDir(); err == nil {
		env = append(env, "HOME="+home)
	}
	return env
}

// Entry is a chamber's directory in host state. It need not exist.
type Entry struct{ ID, Dir string }

// Entry returns the entry of the chamber at a real, absolute path. Its ID is the
// chamber's name and a hash of the path, so a moved or copied chamber has its own.
func (h Host) Entry(chamberDir string) Entry {
	sum := sha256.Sum256([]byte(chamberDir))
	entry, _ := h.ByID(strings.TrimPrefix(text.Slug(filepath.Base(chamberDir), 24)+"-"+hex.EncodeToString(sum[:5]), "-"))
	return entry
}

// ByID returns the entry with this ID, and false if that cannot be an ID.
func (h Host) ByID(id string) (Entry, bool) {
	return Entry{id, filepath.Join(h.ChambersDir(), id)}, id != "" && id == text.Slug(id, 64)
}

// Entries lists the chambers' entries, by ID.
func (h Host) Entries() ([]Entry, error) {
	dirs, err := os.ReadDir(h.ChambersDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	entries := make([]Entry, 0, len(dirs))
	for _, dir := range dirs {
		if entry, ok := h.ByID(dir.Name()); ok && dir.IsDir() {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

// The jobs that a chamber can have, as the ends of their IDs.
const (
	WakeJob    = ""
	DeliverJob = "-deliver"
	ChatJob    = "-zulip"
)

// JobID names one of the chamber's jobs.
func (e Entry) JobID(job string) string { return "cryo-" + e.ID + job }

// Path is the path of a file in the entry.
func (e Entry) Path(name string) string { return filepath.Join(e.Dir, name) }

// Forget deletes the entry.
func (e Entry) Forget() error { return os.RemoveAll(e.Dir) }
