package rig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Machine is one user's account on a throwaway host. Its methods fail the test
// on an error, unless they return one.
type Machine struct {
	Backend Backend
	// Root holds all of the machine's files but Runtime.
	Root string
	Home string
	// Bin leads PATH. It holds a symlink to each program, and is the machine's own.
	Bin string
	// Runtime is XDG_RUNTIME_DIR, which a power cut empties.
	Runtime string
	// Work is where commands run, and what relative paths start from.
	Work string

	t    testing.TB
	name string
	env  []string
}

// New boots a machine that lasts until the test ends. If the test fails, the
// machine's logs are printed.
func New(t testing.TB, backend Backend) *Machine {
	t.Helper()
	m := assemble(t, backend)
	t.Cleanup(m.dismantle)
	m.PowerOn()
	return m
}

func assemble(t testing.TB, backend Backend) *Machine {
	t.Helper()
	if scratch == "" {
		t.Fatal("TestMain must call rig.Main")
	}
	if backend.Need != nil {
		backend.Need(t)
	}
	m := &Machine{Backend: backend, t: t}
	m.check(dependOnSources())
	root, err := os.MkdirTemp(scratch, "m")
	m.check(err)
	m.Root, m.name = root, filepath.Base(root)
	m.Home, m.Bin, m.Work, m.Runtime = root+"/home", root+"/bin", root+"/work", root+"/run"
	if notIsolated == nil {
		m.Runtime = "/run/" + m.name
	}
	for _, dir := range []string{m.Home, m.Bin, m.Work, root + "/tmp"} {
		m.check(os.Mkdir(dir, 0o700))
	}
	programs, err := os.ReadDir(binDir())
	m.check(err)
	for _, program := range programs {
		m.check(os.Symlink(filepath.Join(binDir(), program.Name()), filepath.Join(m.Bin, program.Name())))
	}
	m.env = append([]string{
		"HOME=" + m.Home,
		"PATH=" + m.Bin + ":" + os.Getenv("PATH"),
		"TMPDIR=" + root + "/tmp",
		"XDG_RUNTIME_DIR=" + m.Runtime,
		"LANG=C.UTF-8",
		"TZ=UTC",
	}, backend.Env...)
	return m
}

func (m *Machine) dismantle() {
	if m.t.Failed() {
		m.t.Log(m.report())
	}
	m.PowerOff()
	m.check(os.RemoveAll(m.Root))
}

func (m *Machine) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// PowerOn boots the machine, as a host with lingering turned on does.
func (m *Machine) PowerOn() {
	m.t.Helper()
	m.check(os.Mkdir(m.Runtime, 0o700))
	if m.Backend.Boot != nil {
		m.check(m.Backend.Boot(m))
	}
}

// PowerOff kills all of the machine's processes without warning and empties its
// runtime directory. Unlike a real power cut, it keeps writes that were not synced.
func (m *Machine) PowerOff() {
	m.t.Helper()
	if m.Backend.Halt != nil {
		m.check(m.Backend.Halt(m))
	}
	m.check(m.killEverything())
	m.check(os.RemoveAll(m.Runtime))
}

// ManagerLog is the file for the output of the service manager and its jobs.
func (m *Machine) ManagerLog() string { return filepath.Join(m.Root, "manager.log") }

// Env is the whole environment of the machine's commands.
func (m *Machine) Env() []string { return slices.Clone(m.env) }

// Setenv sets a variable for later commands, as an export in a shell does. The
// service manager does not see it.
func (m *Machine) Setenv(name, value string) {
	m.env = slices.DeleteFunc(m.env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	m.env = append(m.env, name+"="+value)
}

// Getenv reads a variable of [Machine.Env].
func (m *Machine) Getenv(name string) string {
	for _, pair := range slices.Backward(m.env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// Path makes a path absolute, from Work.
func (m *Machine) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(m.Work, path)
}

// Write writes a file and its directories. One that starts with #! is executable.
func (m *Machine) Write(path, content string) {
	m.t.Helper()
	mode := fs.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	m.check(os.MkdirAll(filepath.Dir(m.Path(path)), 0o700))
	m.check(os.WriteFile(m.Path(path), []byte(content), mode))
}

// Read returns a file's content, or nothing if there is no such file yet.
func (m *Machine) Read(path string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.Path(path))
	if !errors.Is(err, fs.ErrNotExist) {
		m.check(err)
	}
	return string(data)
}

// Command prepares a command from the machine's PATH, to run in Work.
func (m *Machine) Command(name string, args ...string) *exec.Cmd {
	if !strings.Contains(name, "/") {
		for _, dir := range filepath.SplitList(m.Getenv("PATH")) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				name = path
				break
			}
		}
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.Work, m.Env()
	return cmd
}

// Try runs a command and returns its standard output. The error holds both of
// its outputs. A command that hangs is killed.
func (m *Machine) Try(name string, args ...string) (string, error) {
	cmd := m.Command(name, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = Patience
	err := cmd.Start()
	if err == nil {
		watchdog := time.AfterFunc(2*Patience, func() { _ = cmd.Process.Kill() })
		err = cmd.Wait()
		watchdog.Stop()
	}
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s%s", name, args, err, &stdout, &stderr)
	}
	return stdout.String(), err
}

// Run runs a command that must succeed, and returns its standard output.
func (m *Machine) Run(name string, args ...string) string {
	m.t.Helper()
	out, err := m.Try(name, args...)
	m.check(err)
	return out
}

// JSON decodes a command's output into value. The exit code does not count,
// since `cryo status` reports a problem by it.
func (m *Machine) JSON(value any, name string, args ...string) error {
	out, runErr := m.Try(name, args...)
	if err := json.Unmarshal([]byte(out), value); err != nil {
		return cmp.Or(runErr, err)
	}
	return nil
}

// Eventually waits until check returns nil.
func (m *Machine) Eventually(check func() error) {
	m.t.Helper()
	m.check(Poll(Patience, check))
}

// NoUnits is an error while the service manager holds anything of ours.
func (m *Machine) NoUnits() error {
	if m.Backend.Units == nil {
		return nil
	}
	left, err := m.Backend.Units(m)
	if err == nil && len(left) > 0 {
		err = fmt.Errorf("units are left: %q", left)
	}
	return err
}

// report is what someone needs to see why a test failed.
func (m *Machine) report() string {
	const tailBytes, maxLogs = 2500, 7
	var report strings.Builder
	fmt.Fprintf(&report, "processes: %q\n", m.Processes())
	logs := []string{m.ManagerLog()}
	_ = filepath.WalkDir(m.Work, func(path string, _ fs.DirEntry, _ error) error {
		if name := filepath.Base(path); name == "cryo.log" || name == "cryo-agent.log" {
			logs = append(logs, path)
		}
		return nil
	})
	for _, path := range logs[:min(len(logs), maxLogs)] {
		if data, _ := os.ReadFile(path); len(data) > 0 {
			fmt.Fprintf(&report, "--- end of %s\n%s\n", strings.TrimPrefix(path, m.Work+"/"), data[max(0, len(data)-tailBytes):])
		}
	}
	return report.String()
}
