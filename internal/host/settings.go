package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cryochamber/internal/disk"
	"cryochamber/internal/tomlfile"
)

// Settings is cryohub.toml.
type Settings struct {
	Host         string   `toml:"host" json:"host"`
	Port         int      `toml:"port" json:"port"`
	ChamberRoot  string   `toml:"chamber_root" json:"chamber_root"`
	DefaultAgent string   `toml:"default_agent" json:"default_agent"`
	Public       bool     `toml:"public" json:"public"`
	OwnerName    string   `toml:"owner_name" json:"owner_name"`
	PublicHosts  []string `toml:"public_hosts" json:"public_hosts"`
	ConsoleDir   string   `toml:"console_dir" json:"console_dir"`
	// MaxConcurrentSessions caps the agents that run at once on this host; 0 is off.
	MaxConcurrentSessions int `toml:"max_concurrent_sessions" json:"max_concurrent_sessions"`
}

// SettingsFile is the path of cryohub.toml.
func (h Host) SettingsFile() string { return filepath.Join(h.configHome, "cryo", "cryohub.toml") }

func (h Host) settingsSource() (string, error) {
	source, err := tomlfile.Read(h.SettingsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return source, err
}

// Settings reads cryohub.toml, which need not exist. With an error it returns the defaults.
func (h Host) Settings() (Settings, error) {
	source, readErr := h.settingsSource()
	settings, err := h.parseSettings(source)
	if err != nil {
		settings, _ = h.parseSettings("")
	}
	return settings, errors.Join(readErr, err)
}

func (h Host) parseSettings(source string) (Settings, error) {
	s := Settings{
		Host: "127.0.0.1", Port: 8765, ChamberRoot: "~/.cryo/chambers", DefaultAgent: "pi",
		OwnerName: "human", PublicHosts: []string{}, MaxConcurrentSessions: 4,
	}
	if _, err := tomlfile.Decode(h.SettingsFile(), source, &s); err != nil {
		return s, err
	}
	home, _ := os.UserHomeDir()
	for _, path := range []*string{&s.ChamberRoot, &s.ConsoleDir} {
		if rest, ok := strings.CutPrefix(*path, "~/"); ok {
			*path = filepath.Join(home, rest)
		}
	}
	switch {
	case s.Port < 1 || s.Port > 65535:
		return s, fmt.Errorf("%s: port must be from 1 to 65535", h.SettingsFile())
	case s.MaxConcurrentSessions < 0:
		return s, fmt.Errorf("%s: max_concurrent_sessions cannot be negative; 0 turns it off", h.SettingsFile())
	}
	return s, nil
}

// SetSetting changes one key of cryohub.toml, and keeps the owner's comments.
func (h Host) SetSetting(key string, value any) error {
	source, err := h.settingsSource()
	if err == nil {
		_, err = h.parseSettings(source)
	}
	if err == nil {
		source, err = tomlfile.Set(source, key, value)
	}
	if err == nil {
		_, err = h.parseSettings(source)
	}
	if err != nil {
		return err
	}
	path := h.SettingsFile()
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // dotfile managers link it
	}
	return disk.Write(path, []byte(source))
}
