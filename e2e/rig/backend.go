package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// Backend is a kind of service manager for a machine. Only Name is required.
type Backend struct {
	// Name is also the back end's condition in scripts.
	Name string
	// Need skips or fails a test that cannot have this back end.
	Need func(testing.TB)
	// Env is added to the environment of the machine's commands.
	Env []string
	// Boot starts the manager, at each power-on.
	Boot func(*Machine) error
	// Halt runs at each power-off, before all of the machine's processes are killed.
	Halt func(*Machine) error
	// Owns tells the manager's own processes from those that it runs.
	Owns func(Process) bool
	// Units lists all that the manager holds of ours, loaded or on disk.
	Units func(*Machine) ([]string, error)
	// Timers lists our armed timers.
	Timers func(*Machine) ([]string, error)
}

// Portable is a machine with no service manager.
var Portable = Backend{Name: "portable", Env: []string{"CRYO_NO_SERVICE=1"}}

// Systemd is a machine with a real `systemd --user` and no logind.
var Systemd = Backend{
	Name: "systemd",
	Need: func(t testing.TB) {
		t.Helper()
		NeedIsolation(t)
		Need(t, managerPath() != "", "systemd is not installed")
	},
	Boot: func(m *Machine) error { return BootSystemd(m) },
	Halt: func(m *Machine) error { return m.cgroup().destroy() },
	Owns: func(p Process) bool {
		return strings.HasSuffix(p.cgroup, "/init.scope") || strings.HasSuffix(p.cgroup, "/dbus.service")
	},
	Units:  systemdUnits,
	Timers: func(m *Machine) ([]string, error) { return listUnits(m, "--type=timer", "--state=active") },
}

// Each runs test as a parallel subtest on a new machine of each back end; by
// default, of [Systemd] and [Portable].
func Each(t *testing.T, test func(*testing.T, *Machine), backends ...Backend) {
	t.Helper()
	eachBackend(t, backends, func(t *testing.T, backend Backend) { test(t, New(t, backend)) })
}

func eachBackend(t *testing.T, backends []Backend, test func(*testing.T, Backend)) {
	t.Helper()
	if len(backends) == 0 {
		backends = []Backend{Systemd, Portable}
	}
	for _, backend := range backends {
		t.Run(backend.Name, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

func managerPath() string {
	for _, path := range []string{"/usr/lib/systemd/systemd", "/lib/systemd/systemd"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

func (m *Machine) cgroup() cgroup { return cgroup(filepath.Join(cgroupRoot, m.name)) }

// BootSystemd starts the machine's user manager with the bare environment that
// it has after a real boot. The manager is run through wrapper, if there is one.
func BootSystemd(m *Machine, wrapper ...string) error {
	log, err := os.OpenFile(m.ManagerLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	// There is no journal, so what units print goes to the manager's log too.
	wrapper = append(wrapper, managerPath(), "--user", "--log-target=console", "--default-standard-output=inherit")
	cmd := exec.Command(wrapper[0], wrapper[1:]...)
	cmd.Env = []string{"HOME=" + m.Home, "XDG_RUNTIME_DIR=" + m.Runtime, "PATH=/usr/bin:/bin"}
	cmd.Dir = "/"
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := m.cgroup().start(cmd); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()

	return Poll(Patience, func() error {
		if _, err := os.Stat(filepath.Join(m.Runtime, "systemd", "private")); err != nil {
			return err
		}
		_, err := systemctl(m, "is-active", "basic.target")
		return err
	})
}

func systemctl(m *Machine, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "systemctl", append([]string{"--user"}, args...)...)
	cmd.Env = []string{"XDG_RUNTIME_DIR=" + m.Runtime}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%v: %w: %s", cmd, err, out)
	}
	return string(out), nil
}

func listUnits(m *Machine, filters ...string) ([]string, error) {
	out, err := systemctl(m, append([]string{"list-units", "--plain", "--no-legend", "--full", "cryo*", "app-cryo*"}, filters...)...)
	var names []string
	for line := range strings.Lines(out) {
		name, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		names = append(names, name)
	}
	return names, err
}

func systemdUnits(m *Machine) ([]string, error) {
	names, err := listUnits(m, "--all", "--type=service,timer,path,socket,slice")
	walkErr := filepath.WalkDir(filepath.Join(m.Home, ".config", "systemd"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "cryo") {
			names = append(names, path)
		}
		return nil
	})
	return names, errors.Join(err, walkErr)
}
