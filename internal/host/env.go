package host

import (
	"bytes"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"cryochamber/internal/disk"
)

// Env is an environment, as NAME=value. The last value of a name counts.
type Env []string

// What belongs to one terminal, login, service or session of ours.
var (
	passingNames = []string{
		"_", "SHLVL", "PWD", "OLDPWD", "PS1", "PS2", "PROMPT_COMMAND", "LS_COLORS", "LINES", "COLUMNS", "COLORTERM", "COLORFGBG",
		"TERM", "TERMCAP", "TMUX", "TMUX_PANE", "STY", "WINDOW", "WINDOWID", "GPG_TTY", "VTE_VERSION",
		"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DESKTOP_SESSION", "SESSION_MANAGER", "SECURITYSESSIONID",
		"SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "SSH_AUTH_SOCK", "SSH_AGENT_PID", "MOTD_SHOWN",
		"XDG_SEAT", "XDG_VTNR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",
		"INVOCATION_ID", "JOURNAL_STREAM", "MANAGERPID", "NOTIFY_SOCKET", "SYSTEMD_EXEC_PID", "LISTEN_FDS", "LISTEN_PID", "LISTEN_FDNAMES",
		"CRYO_CHAMBER_DIR", "CRYO_PROMPT_FILE", "CRYO_SESSION", "CRYO_RING", "CRYO_WAITER", "CRYO_SOCKET", "CRYO_LAUNCHD_RUN",
		"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT",
	}
	passingPrefixes = []string{"TERM_", "XDG_SESSION_", "SUDO_", "XPC_", "ITERM_", "KITTY_", "WEZTERM_", "ALACRITTY_", "KONSOLE_", "GNOME_TERMINAL_", "VSCODE_", "ZELLIJ"}
)

// Lasting drops the variables of the terminal and the login, which would be stale
// at the next wake.
func (env Env) Lasting() Env {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, ok := strings.Cut(variable, "=")
		return !ok || slices.Contains(passingNames, name) ||
			slices.ContainsFunc(passingPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// Get returns a variable's value.
func (env Env) Get(name string) string {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// Names lists the variables, sorted.
func (env Env) Names() []string {
	names := make([]string, len(env))
	for i, variable := range env {
		names[i], _, _ = strings.Cut(variable, "=")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Secrets lists the variables that seem to hold a key, by their name or because
// they are a URL with a password.
func (env Env) Secrets() []string {
	return slices.DeleteFunc(env.Names(), func(name string) bool {
		value, upper := env.Get(name), strings.ToUpper(name)
		if address, err := url.Parse(value); err == nil && address.User != nil {
			return false
		}
		// GOOGLE_APPLICATION_CREDENTIALS and its like name a file.
		if strings.HasPrefix(value, "/") && disk.Exists(value) {
			return true
		}
		words := strings.Split(upper, "_")
		return !slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "COOKIE", "WEBHOOK"}, func(part string) bool { return strings.Contains(upper, part) }) &&
			!slices.ContainsFunc(words, func(word string) bool { return word == "AUTH" || word == "PASS" || word == "PAT" || word == "DSN" })
	})
}

// SaveEnv stores an environment byte for byte, as /proc/PID/environ has it.
func SaveEnv(path string, env Env) error { return disk.Write(path, []byte(strings.Join(env, "\x00"))) }

// LoadEnv reads what SaveEnv stored; nil if there is none.
func LoadEnv(path string) (Env, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var env Env
	for variable := range bytes.SplitSeq(data, []byte{0}) {
		if len(variable) > 0 {
			env = append(env, string(variable))
		}
	}
	return env, err
}

// EnvFile is the path of the environment that `cryo start` saved.
func (e Entry) EnvFile() string { return e.Path("environment") }
