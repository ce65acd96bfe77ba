package chamber

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"cryochamber/internal/disk"
	"cryochamber/internal/tomlfile"
	"cryochamber/internal/when"
)

// DefaultAgent runs when the settings name none.
const DefaultAgent = "pi"

// Config is cryo.toml.
type Config struct {
	Agent              string           `toml:"agent"`
	Workdir            string           `toml:"workdir"`
	Allow              []string         `toml:"allow"`
	Network            bool             `toml:"network"`
	Timezone           string           `toml:"timezone"`
	Ongoing            bool             `toml:"ongoing"`
	WatchDirs          []string         `toml:"watch_dirs"`
	QuietHours         when.Hours       `toml:"quiet_hours"`
	MaxSessionDuration when.Duration    `toml:"max_session_duration"`
	MaxSessionsPerHour int              `toml:"max_sessions_per_hour"`
	MaxSessionsPerDay  int              `toml:"max_sessions_per_day"`
	MaxCostPerDay      float64          `toml:"max_cost_per_day"`
	Notify             []string         `toml:"notify"`
	AlertGrace         when.Duration    `toml:"alert_grace"`
	AlertTargets       []string         `toml:"alert_targets"`
	HeartbeatURL       string           `toml:"heartbeat_url"`
	ZulipPollInterval  when.Duration    `toml:"zulip_poll_interval"`
	Provider           Provider         `toml:"provider"`
	Checks             map[string]Check `toml:"checks"`

	// Warnings are about keys that still load but should go.
	Warnings []string `toml:"-"`
}

// Provider is the model's provider. The values of Env are secret.
type Provider struct {
	Name string            `toml:"name"`
	Env  map[string]string `toml:"env"`
}

// Check is a command that is polled in the agent's place.
type Check struct {
	Run     string         `toml:"run"`
	Every   when.Duration  `toml:"every"`
	Timeout *when.Duration `toml:"timeout"`
	Stale   when.Duration  `toml:"stale"`
}

// Limit is how long the check may take; 0 is no limit.
func (c Check) Limit() time.Duration {
	if c.Timeout == nil {
		return time.Minute
	}
	return c.Timeout.Duration
}

// configFile adds the keys of older chambers that still mean something.
type configFile struct {
	Config
	Providers  []Provider `toml:"providers"`
	WatchInbox *bool      `toml:"watch_inbox"`
}

var retiredKeys = []string{
	"max_retries", "web_host", "web_port", "report_time", "report_interval",
	"rotate_on", "fallback_alert", "gh_poll_interval",
}

// ParseConfig reads the text of a cryo.toml.
func ParseConfig(source string) (Config, error) {
	file := configFile{Config: Config{
		Agent:              DefaultAgent,
		MaxSessionDuration: when.Duration{Duration: time.Hour},
		MaxSessionsPerHour: 60,
		MaxSessionsPerDay:  200,
		AlertGrace:         when.Duration{Duration: time.Hour},
		ZulipPollInterval:  when.Duration{Duration: 5 * time.Second},
	}}
	retired, err := tomlfile.Decode(ConfigFile, source, &file, retiredKeys...)
	if err != nil {
		return Config{}, err
	}
	config := file.Config
	warn := func(warning string) { config.Warnings = append(config.Warnings, ConfigFile+": "+warning) }
	for _, key := range retired {
		warn(key + " is retired and does nothing; remove it")
	}
	if file.WatchInbox != nil {
		warn(`watch_inbox is retired; use watch_dirs = ["messages/inbox"], or [] to watch nothing`)
	}
	if config.WatchDirs == nil {
		if config.WatchDirs = []string{}; file.WatchInbox == nil || *file.WatchInbox {
			config.WatchDirs = []string{InboxDir}
		}
	}
	if len(file.Providers) > 0 {
		if config.Provider.Name != "" || config.Provider.Env != nil {
			warn("[[providers]] is deprecated, and is ignored beside [provider]; remove it")
		} else {
			warn("[[providers]] is deprecated and only its first entry is used; rename that to [provider]")
			config.Provider = file.Providers[0]
		}
	}
	if err := config.validate(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", ConfigFile, err)
	}
	return config, nil
}

func (c Config) validate() error {
	switch {
	case strings.TrimSpace(c.Agent) == "":
		return errors.New(`agent is empty; name a command, such as agent = "pi"`)
	case c.MaxSessionsPerHour < 0 || c.MaxSessionsPerDay < 0:
		return errors.New("max_sessions_per_hour and max_sessions_per_day cannot be negative; 0 turns one off")
	case c.MaxCostPerDay < 0 || math.IsNaN(c.MaxCostPerDay) || math.IsInf(c.MaxCostPerDay, 0):
		return errors.New("max_cost_per_day must be dollars, such as 2.50; 0 turns it off")
	case c.ZulipPollInterval.Duration < time.Second:
		return errors.New("zulip_poll_interval must be at least 1 second")
	case slices.ContainsFunc(c.Allow, func(command string) bool { return strings.TrimSpace(command) == "" }):
		return errors.New(`allow has an empty entry; name commands, such as allow = ["git"]`)
	}
	if c.Timezone != "" {
		if _, err := when.Zone(c.Timezone); err != nil {
			return fmt.Errorf("timezone: %w", err)
		}
	}
	for name, value := range c.Provider.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return errors.New(`provider.env has an entry that cannot be a variable; write each as NAME = "value"`)
		}
	}
	for _, name := range c.CheckNames() {
		if check := c.Checks[name]; strings.TrimSpace(check.Run) == "" || check.Every.Duration < time.Second {
			return fmt.Errorf(`[checks.%s] needs a command and an interval of 1 second or more, such as run = "git ls-remote origin" and every = "10m"`, name)
		}
	}
	return nil
}

// CheckNames lists the checks in a fixed order.
func (c Config) CheckNames() []string { return slices.Sorted(maps.Keys(c.Checks)) }

// Zone is the chamber's time zone. tz is the owner's TZ variable.
func (c Config) Zone(tz string) *time.Location {
	if zone, err := when.Zone(c.Timezone); c.Timezone != "" && err == nil {
		return zone
	}
	return when.HostZone(tz)
}

// ReadConfig returns cryo.toml as it is now, parsed and as text.
func (c Chamber) ReadConfig() (Config, string, error) {
	source, err := tomlfile.Read(c.Path(ConfigFile))
	if err != nil {
		return Config{}, "", err
	}
	config, err := ParseConfig(source)
	if err == nil {
		_, _, err = c.Watched(config)
	}
	return config, source, err
}

// Watched resolves watch_dirs into the inbox, if it is among them, and the others.
func (c Chamber) Watched(config Config) (inbox, others []string, err error) {
	for _, written := range config.WatchDirs {
		dir := c.Path(InboxDir) // no symlink: see Sealed
		if written != InboxDir {
			dir = c.Resolve(written)
		}
		switch {
		case dir == c.Dir || strings.HasPrefix(dir+"/", c.Path(PrivateDir)+"/"):
			return nil, nil, fmt.Errorf("%s: watch_dirs cannot hold %q, since every wake writes there; watch a subdirectory of the chamber", ConfigFile, written)
		case strings.ContainsAny(dir, "\r\n\x00"):
			return nil, nil, fmt.Errorf("%s: watch_dirs cannot hold %q, since it has a newline in it", ConfigFile, written)
		case dir == c.Path(InboxDir):
			inbox = []string{dir}
		case !slices.Contains(others, dir):
			others = append(others, dir)
		}
	}
	return inbox, others, nil
}

// EditConfig returns source with one top-level key set and the comments kept.
// [[providers]] becomes [provider] on the way.
func EditConfig(source, key string, value any) (string, error) {
	edited, err := tomlfile.Set(source, key, value)
	if err != nil {
		return "", err
	}
	// With a [provider] beside it the result would not parse.
	if rewritten, err := tomlfile.KeepFirst(edited, "providers", "provider"); err == nil {
		if _, err := ParseConfig(rewritten); err == nil {
			return rewritten, nil
		}
	}
	_, err = ParseConfig(edited)
	return edited, err
}

// SaveConfig replaces cryo.toml.
func (c Chamber) SaveConfig(source string) error {
	return disk.Write(c.Path(ConfigFile), []byte(source))
}
