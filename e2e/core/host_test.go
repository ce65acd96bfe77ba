package core_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"cryochamber/e2e/rig"
)

func TestAwkwardPaths(t *testing.T) {
	t.Parallel()
	for name, dir := range map[string]string{
		"spaces and accents": "my café  日本 ",
		"specifiers":         "100%h %% $HOME ${X} $$",
		"quotes":             `it's "q" \n ;#*[a]\`,
		"long":               strings.Repeat(strings.Repeat("x", 200)+"/", 4) + "-end",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.Each(t, func(t *testing.T, m *rig.Machine) { liveIn(t, m, dir) })
		})
	}
}

// liveIn wakes a chamber in each way, with the binaries at as awkward a path.
func liveIn(t *testing.T, m *rig.Machine, dir string) {
	bin := m.Root + "/my bin 50% $x"
	must(t, os.Rename(m.Bin, bin))
	m.Setenv("PATH", bin+":"+m.Getenv("PATH"))

	m.Chamber(dir)
	m.Write(dir+"/1.sh", "nap '+1 second'")
	m.Cryo(dir, "start")
	m.AwaitStatus(dir, "state=sleeping", "session=2")
	m.Write(dir+"/messages/inbox/a.md", "hello\n")
	m.AwaitStatus(dir, "state=sleeping", "session=3")

	if m.Backend.Name == rig.Systemd.Name {
		m.Cryo(dir, "todo", "add", "arm a timer", "--at", "+1 day")
		m.Eventually(func() error { return verifyUnits(m) })
		m.PowerOff()
		m.Write(dir+"/messages/inbox/b.md", "hello\n")
		m.PowerOn()
		m.AwaitStatus(dir, "state=sleeping", "session=4", "problems.len=0")
	}
	m.Cryo(dir, "stop")
	m.Eventually(m.NoUnits)
	m.Eventually(m.NoProcesses)
}

func verifyUnits(m *rig.Machine) error {
	args := []string{"-c", `systemd-analyze --user verify "$@" 2>&1`, "sh"}
	for _, pattern := range []string{
		m.Home + "/.config/systemd/user/cryo*.service",
		m.Runtime + "/systemd/transient/cryo*.timer",
		m.Runtime + "/systemd/transient/cryo*.path",
	} {
		units, _ := filepath.Glob(pattern)
		if len(units) == 0 {
			return fmt.Errorf("there is no %s", pattern)
		}
		args = append(args, units...)
	}
	// In the manager's own runtime directory, systemd-analyze would take its socket.
	cmd := m.Command("sh", args...)
	cmd.Env = append(cmd.Env, "XDG_RUNTIME_DIR="+m.Getenv("TMPDIR"))
	if out, err := cmd.Output(); err != nil || strings.Contains(string(out), "cryo") {
		return fmt.Errorf("systemd-analyze verify: %v\n%s", cmd.ProcessState, out)
	}
	return nil
}

func TestFloodOfOutputStaysWithinLimits(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	rig.Each(t, flood)
}

func flood(t *testing.T, m *rig.Machine) {
	const maxPeakKiB, maxLog, keptLogs = 25 << 10, 10 << 20, 3
	m.Chamber(".")
	m.Write("1.sh", `
		yes 'the agent prints line after line, each about as long as one of a real log' | head -c 500000000
		head -c 500000000 /dev/zero | tr '\0' x
		hold; rest`)
	m.Cryo(".", "start")
	must(t, rig.Poll(3*rig.Patience, fileCount(m, "held.1", 1)))

	wakes := m.Find(`^\S*cryo .*wake .*--trigger`)
	if len(wakes) == 0 {
		t.Fatal("there is no wake")
	}
	for _, wake := range wakes {
		_, rest, _ := strings.Cut(m.Read(fmt.Sprintf("/proc/%d/status", wake.PID)), "VmHWM:")
		var peak int
		_, err := fmt.Sscan(rest, &peak)
		must(t, err)
		t.Logf("%v peaked at %d KiB", wake, peak)
		if peak > maxPeakKiB {
			t.Errorf("that is over %d KiB", maxPeakKiB)
		}
	}

	m.Write("release.1", "")
	m.AwaitStatus(".", "state=sleeping", "failures=0")
	logs := contents(m, "cryo-agent.log*")
	if len(logs) == 0 || len(logs) > 1+keptLogs {
		t.Errorf("there are %d logs", len(logs))
	}
	for _, log := range logs {
		if len(log) > maxLog {
			t.Errorf("a log has %d bytes", len(log))
		}
	}
}
